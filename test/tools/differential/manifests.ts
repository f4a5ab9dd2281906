/** A set-up as Kubernetes objects. Its two sides differ only in our label and annotations. */
import { electorArgs, type ElectorOptions, type Json, type Timings } from '../../lab/index.ts';
import { companion } from '../chaos/sidecars.ts';
import { GRACE_LIMIT, HOOK_SECONDS, RETRY_PERIOD, type SetUp, type Sidecar } from './set-up.ts';

/** Marks the pods that the policy applies to, and those of a rollout's next version. */
export const LIMITED = 'limited';
export const NEXT_VERSION = 'next-version';

const APP_PORT = 8080;

const STRATEGIES = {
  surge: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
  'no-surge': { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } },
  recreate: { type: 'Recreate' },
};

export const gracePolicy = (namespaces: string[]): Json => ({
  matchConstraints: {
    namespaceSelector: {
      matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values: namespaces }],
    },
    objectSelector: { matchLabels: { [LIMITED]: 'true' } },
    resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
  },
  validations: [{ expression: `object.spec.terminationGracePeriodSeconds <= ${GRACE_LIMIT}` }],
});

function lifecycle(hook: SetUp['hook'], port: number): Json {
  const path = `/hook?sleep=${HOOK_SECONDS}s`;
  return {
    none: undefined,
    sleep: { preStop: { sleep: { seconds: HOOK_SECONDS } } },
    http: { preStop: { httpGet: { path, port } } },
    exec: { preStop: { exec: { command: ['/elector', 'call', path] } } },
  }[hook];
}

function probes(kind: SetUp['probes']): Json {
  const probe = { httpGet: { path: '/healthz', port: APP_PORT }, periodSeconds: 2, timeoutSeconds: 2 };
  return {
    ...(kind !== 'none' && { livenessProbe: { ...probe, initialDelaySeconds: 2 } }),
    ...(kind === 'all' && { readinessProbe: probe, startupProbe: { ...probe, failureThreshold: 30 } }),
  };
}

function sidecar({ native, ignoresSigterm, hook }: Sidecar, index: number, image: string): Json {
  const port = APP_PORT + 1 + index;
  return {
    name: `sidecar-${index}`,
    image,
    imagePullPolicy: 'Never',
    args: ['--locks=', `--port=${port}`, '--log-alive', `--ignore-sigterm=${ignoresSigterm}`],
    lifecycle: lifecycle(hook, port),
    ...(native && { restartPolicy: 'Always' }),
  };
}

/** Among several containers with hooks of their own, pre-stop asks which one leads, and adds no hook until it is told. */
function needsContainer({ mode, hook, sidecars }: SetUp): boolean {
  return mode === 'pre-stop' && sidecars.length > 0 && [{ hook }, ...sidecars].some((c) => c.hook !== 'none');
}

const annotationsOf = (setUp: SetUp): Record<string, string> => ({
  ...(setUp.wait > 0 && { wait: `${setUp.wait}s` }),
  ...(needsContainer(setUp) && { container: 'app' }),
});

export interface Variant {
  name: string;
  image: string;
  labelled: boolean;
  next?: boolean;
}

export function electorOptions(setUp: SetUp, { name, image, labelled, next }: Variant): ElectorOptions {
  const renamed = `${name}-renamed`;
  const lock = next && setUp.ending === 'renamed-lock' ? renamed : name;
  const locks = { apiGroups: ['', 'coordination.k8s.io'], resources: ['configmaps', 'endpoints', 'leases'] };
  const timings: Timings = [setUp.lease, setUp.lease - 2, RETRY_PERIOD];
  const beside = (['proxy', 'worker'] as const).find((kind) => setUp.ending === `crash-beside-${kind}`);
  const flags = {
    'write-every': '1s',
    'log-alive': true,
    'stop-renewing': setUp.stops === 'stops-renewing',
    'ignore-sigterm': setUp.stops === 'ignores-sigterm',
    'release-on-cancel': setUp.stops === 'releases',
    ...(setUp.lock !== 'leases' && { kind: `${lock}=${setUp.lock}` }),
  };
  return {
    name,
    image,
    replicas: setUp.replicas,
    // The rights cover both names from the start.
    locks: setUp.ending === 'renamed-lock' ? [name, renamed] : [name],
    args: electorArgs({ locks: [lock], timings, drain: setUp.drain, flags }),
    rules: [
      { ...locks, verbs: ['create'] },
      { ...locks, verbs: ['get', 'update', 'patch'], resourceNames: [name, renamed] },
    ],
    ...(labelled && { mode: setUp.mode, annotations: annotationsOf(setUp) }),
    patch: ({ metadata, spec }, workload) => {
      workload.spec.strategy = STRATEGIES[setUp.strategy];
      Object.assign(
        metadata.labels,
        { [LIMITED]: String(setUp.limited) },
        next && { [NEXT_VERSION]: 'true' },
      );
      spec.terminationGracePeriodSeconds = setUp.grace;
      Object.assign(spec.containers[0], probes(setUp.probes), { lifecycle: lifecycle(setUp.hook, APP_PORT) });
      // A worker must have stopped by the time that the lease runs out.
      if (beside) spec.containers.push(companion(beside, spec.containers[0], lock, setUp.lease - 3));
      for (const [index, each] of setUp.sidecars.entries())
        (spec[each.native ? 'initContainers' : 'containers'] ??= []).push(sidecar(each, index, image));
    },
  };
}
