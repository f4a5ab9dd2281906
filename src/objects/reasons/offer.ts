/** Why a leader does not wait for a successor, or waits no longer. */
export const NO_WAIT_REASONS = {
  'elector-unsuited': 'The election library steps down when its lock looks free, so the pod does not wait',
  'gate-missing':
    'The admission policy that guards offers, or its binding, is missing, so the pod does not wait',
  'no-successor': 'The pod has no standby, and nothing replaces it while it runs, so it does not wait',
  'successor-blocked':
    "The pod's replacement needs a volume, a host port, a place or a quota that the pod has, so it does not wait",
  'grace-shortened': "The deletion left no more than the app's own grace period, so the pod does not wait",
  'wait-over': 'No successor asked for the lock in time',
  'retake-overdue': 'The old leader did not renew its offered lock in time, so the offer was withdrawn',
  'offer-ended':
    'The offer ended with no successor: the webhook missed a renewal, or the pod lost its label or a lock',
} as const;

/** What became of a leader that asked to wait for a successor. */
export const OFFER_REASONS = {
  waiting: 'The pod is being deleted, and leads on until a successor asks for the lock',
  'successor-asked':
    'A successor asked for the lock, and got it once the old leader was fenced or had exited',
  ...NO_WAIT_REASONS,
} as const;
