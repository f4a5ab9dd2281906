import type { Settings } from './settings.ts';
import type { Pod } from '../kubernetes.ts';

/** An enrolled pod, with what no later read could tell of it. Times are on the controller's monotonic clock. */
export interface EnrolledPod {
  /** Its last known state, that of the delete event included. */
  pod: Pod;
  settings: Settings;
  /** When its containers were last seen to start or end. */
  runsChangedAt: number;
  /** When it left the watches, by being deleted or by losing its label. */
  goneAt?: number;
  /** For a mirror pod that its own node deleted: the last renewal of each of its locks by then. */
  renewalsAtRemoval?: Map<string, number | undefined>;
}
