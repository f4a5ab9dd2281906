import type { Ending, HandoverHistory } from '../../../../src/observe/rules/record.ts';
import type { Metadata, Pod, PodSpec } from '../../../../src/model/kubernetes.ts';
import type { Survey } from '../../../../src/cli/status/read/survey.ts';
import { buildReport, type Report } from '../../../../src/cli/status/report.ts';
import { findRows, type Row, type SeenLock as Lock } from '../../../../src/cli/status/rules/rows.ts';
import { DEFAULTS, type Setup } from '../../../../src/cli/status/rules/settings.ts';
import { type Definition, definitionOf } from '../../../../src/cli/status/rules/workloads.ts';

export const NOW = Date.parse('2026-01-01T12:00:00Z');
export const UUID = '0b9f2c1e-7a41-4c55-9d0e-3f6a8b2d4e71';
export const LABEL = 'lease-handoff.io/election';
export const LOCKS = 'lease-handoff.io/locks';
export const WAIT = 'lease-handoff.io/wait';
export const WEB = 'web-7d4b9c6f5-x2x9z';

export const TOKEN_MOUNT = { name: 'token', mountPath: '/var/run/secrets/kubernetes.io/serviceaccount' };
export const TOKEN_VOLUME = { name: 'token', projected: { sources: [{ serviceAccountToken: {} }] } };
export const HOOKED = {
  volumes: [TOKEN_VOLUME, { name: 'lease-handoff-shim', emptyDir: {} }],
  initContainers: [{ name: 'lease-handoff-shim' }],
  containers: [
    {
      name: 'app',
      volumeMounts: [TOKEN_MOUNT],
      lifecycle: { preStop: { exec: { command: ['/.lease-handoff/shim', 'pre-stop', '--grace=30'] } } },
    },
  ],
};

export const ownedBy = (kind: string, name: string): Metadata => ({
  ownerReferences: [{ kind, name, controller: true }],
});

/** By default, a running pod of the Deployment apps/web. */
export function pod(metadata: Metadata = {}, spec: Partial<PodSpec> = {}): Pod {
  const { name = WEB, namespace = 'apps' } = metadata;
  return {
    metadata: {
      ...ownedBy('ReplicaSet', 'web-7d4b9c6f5'),
      ...metadata,
      name,
      namespace,
      uid: `uid-${namespace}-${name}`,
      resourceVersion: '1',
      labels: { 'pod-template-hash': '7d4b9c6f5', ...metadata.labels },
    },
    spec: {
      nodeName: 'node-1',
      containers: [{ name: 'app', volumeMounts: [TOKEN_MOUNT] }],
      volumes: [TOKEN_VOLUME],
      ...spec,
    },
    status: { phase: 'Running', startTime: '2026-01-01T10:00:00Z' },
  };
}

export function lock(fields: Partial<Lock> = {}): Lock {
  const times = { acquiredAt: NOW - 600_000, renewedAt: NOW - 1000, durationSeconds: 15 };
  const id = { kind: 'Lease', namespace: 'apps', name: 'web', uid: 'lock', resourceVersion: '1' } as const;
  return { ...id, holder: `${WEB}_${UUID}`, ...times, ...fields };
}

/** As the webhook leaves a Lease that this pod has written. */
export const stamped = (held: Lock, { metadata }: Pod): Lock => ({
  ...held,
  watched: true,
  stamp: { type: 'pod', writer: metadata.uid },
});

export const setupOf = (fields: Partial<Setup> = {}): Setup => ({
  ...DEFAULTS,
  state: 'installed',
  namespace: 'lease-handoff',
  ...fields,
});

/** A lock's fields, once a renewal has been seen. */
export const renewing = (seconds: number, fields: Partial<Lock> = {}): Partial<Lock> => ({
  renewals: { seenAt: NOW, periodMs: seconds * 1000 + 7 },
  ...fields,
});

/** As the webhook leaves a pod with the annotation. */
export function waiter(seconds: number, mode = 'pre-stop', metadata: Metadata = {}): Pod {
  const command = ['/.lease-handoff/shim', 'pre-stop', '--grace=30', `--wait=${seconds}`, '--followers=0'];
  const containers = [
    { ...HOOKED.containers[0], name: 'app', lifecycle: { preStop: { exec: { command } } } },
  ];
  return pod(
    { labels: { [LABEL]: mode }, annotations: { [WAIT]: `${seconds}s` }, ...metadata },
    { ...HOOKED, containers, terminationGracePeriodSeconds: 30 + seconds },
  );
}

/** The times are seconds after the pod's creation. */
export function started({ metadata, spec, status }: Pod, { running, ready, restartCount = 0 }): Pod {
  const at = (seconds) => new Date(Date.parse(status?.startTime ?? '') + seconds * 1000).toISOString();
  const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime: at(ready) }];
  const containerStatuses = [{ name: 'app', restartCount, state: { running: { startedAt: at(running) } } }];
  return {
    metadata: { ...metadata, creationTimestamp: at(0) },
    spec,
    status: { ...status, conditions, containerStatuses },
  };
}

/** The history of apps/web. By default each ending is a deletion in observe mode, after which the lock expired. */
export function historyOf(...endings: Partial<Ending>[]): HandoverHistory {
  const usual = {
    time: '2026-01-01T11:00:00Z',
    pod: 'old',
    lock: 'apps/web',
    successor: WEB,
    savedSeconds: 0,
  };
  const how = { mode: 'observe', cause: 'deleted', freedBy: 'expiry' } as const;
  const all = endings.map((fields, i) => {
    return { id: String(i), ...usual, ...how, drainSeconds: 0.2, leaderlessSeconds: 17, ...fields };
  });
  return {
    workload: { kind: 'Deployment', namespace: 'apps', name: 'web' },
    totals: { handovers: all.length, savedSeconds: all.reduce((sum, each) => sum + each.savedSeconds, 0) },
    endings: all,
  };
}

/** By default, the Deployment apps/web. */
export function defined(spec = {}, metadata: Metadata = {}, kind = 'Deployment'): Definition {
  return definitionOf(kind, {
    metadata: { namespace: 'apps', name: 'web', uid: 'workload', resourceVersion: '1', ...metadata },
    spec: { selector: { matchLabels: { app: 'web' } }, template: {}, ...spec },
  });
}

/** `reviewed` is what the API server's reviews would add to each row. */
export function report(
  locks: Lock[],
  pods: Pod[],
  fields: Partial<Setup> = {},
  { reviewed, flags = {}, ...more }: Partial<Survey> & { reviewed?: Partial<Row>; flags?: object } = {},
): Report {
  const survey = {
    setup: setupOf(fields),
    pods,
    definitions: [],
    histories: [],
    notes: [],
    now: NOW,
    ...more,
  };
  const rows = findRows(locks, survey).map((row) => ({ ...row, ...reviewed }));
  return buildReport({ ...survey, rows }, flags);
}
