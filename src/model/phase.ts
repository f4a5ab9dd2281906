/**
 * Where a leading pod is in its handover. src/handover/machine.ts decides it, the pod's Leader shows it, and the shim
 * and the models in test/model use the same words.
 */
export const PHASES = [
  'leading',
  'stopping',
  'offered',
  'asked',
  'fenced',
  'exiting',
  'released',
  'handed-over',
] as const;

export type Phase = (typeof PHASES)[number];
