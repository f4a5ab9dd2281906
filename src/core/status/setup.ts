import type { Target } from '../enrolment/enrol.ts';

/** What an install covers. Where there is none, or it cannot be read, the chart's defaults stand in. */
export interface Setup {
  state: 'installed' | 'absent' | 'unknown';
  namespace?: string;
  /** Empty means all. */
  namespaces: string[];
  configMapLocks: string[];
  endpointsLocks: string[];
  targets: Target[];
  preStop: boolean;
  controllerDown: boolean;
  fenceMissing: boolean;
  gateMissing: boolean;
}

export const DEFAULTS: Omit<Setup, 'state'> = {
  namespaces: [],
  configMapLocks: [],
  endpointsLocks: [],
  targets: [],
  preStop: true,
  controllerDown: false,
  fenceMissing: false,
  gateMissing: false,
};
