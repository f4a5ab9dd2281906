import { ELECTION_LABEL } from '../names.ts';

/** Why a pod is not enrolled or not injected, and what admission warns about. */
export const INJECTION_REASONS = {
  'not-labelled': `The pod has no ${ELECTION_LABEL} label`,
  disabled: 'The pod is labelled disabled',
  'unknown-mode': `${ELECTION_LABEL} must be pre-stop, after-exit, observe or disabled; nothing is done for this pod`,
  'invalid-annotation': 'An annotation cannot be read; nothing is done for this pod',
  'static-pod': 'A static pod cannot be injected, and is enrolled only by a static target of the install',
} as const;
