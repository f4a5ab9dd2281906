import type { Target } from '../../../enrolment/rules/target.ts';
import type { ShimImage } from '../../../inject/rules/delivery.ts';

/** What an install covers. Where there is none, or it cannot be read, the chart's defaults stand in. */
export interface Setup {
  state: 'installed' | 'absent' | 'unknown';
  namespace?: string;
  /** Its Helm release, if Helm made it. */
  release?: string;
  /** Empty means all. */
  namespaces: string[];
  /** Those of them that exist, if a target made it worth asking and they may be listed. */
  existingNamespaces?: string[];
  configMapLocks: string[];
  endpointsLocks: string[];
  targets: Target[];
  /** The same targets, as the chart's values have them. */
  targetValues: object[];
  preStop: boolean;
  shimDelivery: NonNullable<ShimImage['delivery']>;
  controllerDown: boolean;
  fenceMissing: boolean;
  gateMissing: boolean;
}

export const DEFAULTS: Omit<Setup, 'state'> = {
  namespaces: [],
  configMapLocks: [],
  endpointsLocks: [],
  targets: [],
  targetValues: [],
  preStop: true,
  shimDelivery: 'init-container',
  controllerDown: false,
  fenceMissing: false,
  gateMissing: false,
};
