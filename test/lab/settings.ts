/** Where things are. */
import { join, resolve } from 'node:path';

export const ROOT = resolve(import.meta.dirname, '../..');
export { CACHE } from '../../release/cache.ts';

/** Read at each use, so that a program can choose its own lab by setting LAB. */
export const labFolder = (): string => resolve(process.env.LAB || '/tmp/handoff-lab');
/** A path in the running cluster's state. */
export const labPath = (...parts: string[]): string => join(labFolder(), 'run', ...parts);

export type ApiServer = `apiserver-${number}`;
/** Where the harness reaches the API as an administrator: at the address of all servers, or at one of several. */
export const apiSocket = (server?: ApiServer): string => labPath(`${server ?? 'api'}.sock`);

/** Any Kubernetes object. Tests reach deep into these, and a wrong path fails the test anyway. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Json = any;
