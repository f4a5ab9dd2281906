/** The objects of an electing workload. */
import { WRITES_PREFIX } from './history.ts';
import type { Json } from './settings.ts';

/** Lease duration, renew deadline and retry period, in seconds. */
export type Timings = readonly [number, number, number];
export const CLIENT_GO_TIMINGS: Timings = [15, 10, 2];
export const OPENSHIFT_TIMINGS: Timings = [137, 107, 26];
/** The lock outlasts any test, so only a release can move it, and a standby sees that at once. */
export const LONG_LEASE: Timings = [137, 107, 1];
/**
 * For a liveness kill. The kubelet restarts the container with no status in between, and now and then collects the dead
 * run before it has reported it. The lock is then freed only once it has expired.
 */
export const EXPIRING_LEASE: Timings = [45, 35, 1];

export interface ElectorOptions {
  /** Of the workload and its service account. Default: web. */
  name?: string;
  kind?: 'Deployment' | 'StatefulSet' | 'Pod' | 'static';
  /** Default: 2. A Pod or a static pod is one. */
  replicas?: number;
  /** The value of the election label. Default: no label. */
  mode?: string;
  /** Without the prefix: `{ locks: 'a' }` sets lease-handoff.io/locks. */
  annotations?: Record<string, string>;
  /** Each `[namespace/]name`. Default: lock. */
  locks?: string[];
  /** Default: LONG_LEASE. */
  timings?: Timings;
  /** How many seconds a leader works on after SIGTERM. Default: 10. */
  drain?: number;
  /** More flags of test/apps/client-go, such as `{ 'release-on-cancel': true }`. */
  flags?: Record<string, string | number | boolean>;
  /** Default: test/apps/client-go. Any other gets no arguments but `args`. */
  image?: string;
  args?: string[];
  env?: Record<string, string>;
  /** The rights in each namespace that has a lock. Default: all that an elector could need on Leases. */
  rules?: Json[];
  /** Last changes to the pod's `{ metadata, spec }`, whose container is `app`, and to the workload around it. */
  patch?: (pod: Json, workload: Json) => void;
}

const RBAC = 'rbac.authorization.k8s.io';
const LEASE_RULES = [
  {
    apiGroups: ['coordination.k8s.io'],
    resources: ['leases'],
    verbs: ['get', 'list', 'watch', 'create', 'update', 'patch'],
  },
];

export const nameOf = (options: ElectorOptions): string => options.name ?? 'web';

export function locksOf(namespace: string, options: ElectorOptions): { namespace: string; name: string }[] {
  return (options.locks ?? ['lock']).map((lock) => {
    const [name = '', own = namespace] = lock.split('/').reverse();
    return { namespace: own, name };
  });
}

/** The service account, its rights, and the ConfigMaps that its leaders write to. */
export function supportingObjects(namespace: string, options: ElectorOptions): Json[] {
  const account = { name: nameOf(options), namespace };
  const grant = (metadata: Json, rules: Json[]): Json[] => [
    { apiVersion: `${RBAC}/v1`, kind: 'Role', metadata, rules },
    {
      apiVersion: `${RBAC}/v1`,
      kind: 'RoleBinding',
      metadata,
      roleRef: { apiGroup: RBAC, kind: 'Role', name: metadata.name },
      subjects: [{ kind: 'ServiceAccount', ...account }],
    },
  ];
  const locks = locksOf(namespace, options);
  const writes = locks.map((lock) => WRITES_PREFIX + lock.name);
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: account },
    ...writes.map((name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace } })),
    ...grant({ name: `${account.name}-writes`, namespace }, [
      {
        apiGroups: [''],
        resources: ['configmaps'],
        resourceNames: writes,
        verbs: ['get', 'update', 'patch'],
      },
    ]),
    ...[...new Set(locks.map((lock) => lock.namespace))].flatMap((where) =>
      grant({ name: `${account.name}-of-${namespace}`, namespace: where }, options.rules ?? LEASE_RULES),
    ),
  ];
}

/** The command line of test/apps/client-go. */
export function electorArgs({ locks, timings = LONG_LEASE, drain = 10, flags }: ElectorOptions): string[] {
  const all = {
    locks: (locks ?? ['lock']).join(','),
    'lease-duration': `${timings[0]}s`,
    'renew-deadline': `${timings[1]}s`,
    'retry-period': `${timings[2]}s`,
    drain: `${drain}s`,
    ...flags,
  };
  return Object.entries(all).map(([flag, value]) => `--${flag}=${value}`);
}

function podTemplate(options: ElectorOptions): Json {
  const fromField = (name: string, fieldPath: string): Json => ({
    name,
    valueFrom: { fieldRef: { fieldPath } },
  });
  const annotations = Object.entries(options.annotations ?? {});
  const env = [
    fromField('POD_NAME', 'metadata.name'),
    fromField('POD_NAMESPACE', 'metadata.namespace'),
    ...Object.entries(options.env ?? {}).map(([name, value]) => ({ name, value })),
  ];
  return {
    metadata: {
      labels: { app: nameOf(options), ...(options.mode && { 'lease-handoff.io/election': options.mode }) },
      annotations: Object.fromEntries(annotations.map(([key, value]) => [`lease-handoff.io/${key}`, value])),
    },
    spec: {
      serviceAccountName: nameOf(options),
      containers: [{ name: 'app', image: options.image, imagePullPolicy: 'Never', args: options.args, env }],
    },
  };
}

export function workloadObject(namespace: string, options: ElectorOptions): Json {
  const { kind = 'Deployment', replicas = 2 } = options;
  const name = nameOf(options);
  const template = podTemplate(options);
  if (kind === 'Pod' || kind === 'static') {
    const metadata = { ...template.metadata, name, namespace };
    const pod = { apiVersion: 'v1', kind: 'Pod', metadata, spec: template.spec };
    options.patch?.(pod, pod);
    return pod;
  }
  const spec = {
    replicas,
    selector: { matchLabels: { app: name } },
    template,
    ...(kind === 'StatefulSet' && { serviceName: name, podManagementPolicy: 'Parallel' }),
  };
  const workload = { apiVersion: 'apps/v1', kind, metadata: { name, namespace }, spec };
  options.patch?.(template, workload);
  return workload;
}
