import { randomBytes } from 'node:crypto';
import { openScene, type Scene } from '../../lab/index.ts';
import type { Report } from './report/report.ts';

export interface Settings {
  /** Tiny counts, to try the benchmark itself. */
  quick: boolean;
  /** The lab was running before, and stays. */
  labStays: boolean;
  log: (message: string) => void;
}

export interface Part {
  name: string;
  /** It mostly waits, so it runs beside the others that do. The rest run alone. */
  sharesMachine?: boolean;
  run: (settings: Settings) => Promise<Report>;
}

/** Its namespace is emptied, not deleted: deleting one takes a burst of CPU at a moment that we cannot choose. */
export const openBenchScene = (name: string): Promise<Scene> =>
  openScene(name, { namespace: `bench-${name}-${randomBytes(3).toString('hex')}` });
