import type { Finding } from '../reasons/index.ts';

export type Verdict = ({ action: 'release' | 'keep' } & Finding) | { action: 'wait'; ms: number };
