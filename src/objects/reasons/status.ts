/** What only `status` can see: the controller never hears of these locks, or is not there to say so. */
export const STATUS_REASONS = {
  'lock-free': 'Nobody holds the lock',
  'lock-expired': 'The lock has expired, and no pod matches its last holder',
  'holder-gone':
    'The pod that held the lock is gone, and nothing freed it. A successor takes it once it has expired',
  'no-pod':
    'Neither a stamp nor the holder string points to a pod in view. If you know the workload, label it: the stamp then tells',
  'several-pods': 'The holder string does not tell which pod it is',
  'observe-only': 'The pod is in observe mode, so no lock is written',
  'not-installed': 'lease-handoff is not installed',
  'controller-down': 'No replica of lease-handoff is ready: run lease-handoff check',
  'namespace-not-watched': "Add the namespace to the install's namespaces",
  'configmaps-not-watched': "The lock is a ConfigMap: add its namespace to the install's configMapLocks",
  'endpoints-not-watched':
    "The lock is an Endpoints object: add its namespace to the install's endpointsLocks",
  'own-namespace': "Pods in the install's own namespace get no hook",
  'long-drain': 'The pod asks for time to drain, and a fenced pod could not use the API during it',
  'not-recreated': 'The hook is added only to new pods, and nothing recreates this one',
  'drains-in-own-hook':
    "The app's own preStop runs first, while the app still leads. If it drains there, pre-stop and wait gain nothing over after-exit",
  'ready-only-as-leader':
    'Its pods seem to be Ready only while they lead. A rollout then deadlocks, since it keeps the old leader until a new pod is Ready',
  'annotation-misplaced': 'An annotation has no effect on the workload itself. Put it on the pod template',
  'label-wins': "The pod's own label wins over any target, so change its pod template",
  'no-selector':
    'No labels tell these pods from others, so no target can select them alone. Label the pod template',
} as const;
