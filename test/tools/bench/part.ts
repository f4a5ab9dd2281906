import { randomBytes } from 'node:crypto';
import { openScene, type Scene } from '../../lab/index.ts';
import type { Report } from './report/report.ts';

export interface Settings {
  /** Tiny counts, to try the benchmark itself. */
  quick: boolean;
  /** No part follows this one, and the lab is then taken down. */
  isLast: boolean;
  log: (message: string) => void;
}

export interface Part {
  name: string;
  /** It runs only when it is named, and keeps its last figures otherwise. */
  slow?: boolean;
  run: (settings: Settings) => Promise<Report>;
}

/**
 * Its namespace is emptied, not deleted: deleting one takes a burst of CPU at a moment that we cannot choose.
 * One that `isLeft` keeps its objects, since deleting many takes half as long as making them.
 */
export async function openBenchScene(name: string, { isLeft = false } = {}): Promise<Scene> {
  const scene = await openScene(name, { namespace: `bench-${name}-${randomBytes(3).toString('hex')}` });
  return isLeft ? { ...scene, [Symbol.asyncDispose]: async () => {} } : scene;
}
