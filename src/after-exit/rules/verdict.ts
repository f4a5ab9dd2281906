import type { Finding } from '../../objects/reasons/index.ts';

export type Verdict = ({ action: 'release' | 'keep' } & Finding) | { action: 'wait'; ms: number };
