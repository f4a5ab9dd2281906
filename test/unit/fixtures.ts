/** Pods and locks for the tests of decisions. Times are seconds after a fixed moment. */
import assert from 'node:assert/strict';
import { whoseLock } from '../../src/holder/rules/owner.ts';
import { LOCK_KINDS } from '../../src/model/locks/lock.ts';

export const UUID = '0e5e5636-7f47-43e1-8e76-4ca7cac31dea';
export const at = (seconds) => Date.UTC(2030, 0, 1) + Math.round(seconds * 1000);

/** As the kubelet writes it: cut to whole seconds. */
export const stamp = (seconds) => new Date(at(Math.floor(seconds))).toISOString().replace('.000', '');

export const running = (since) => ({ running: { startedAt: stamp(since) } });
export const ended = (from, to, more = {}) => ({
  terminated: { exitCode: 1, reason: 'Error', startedAt: stamp(from), finishedAt: stamp(to), ...more },
});
export const waiting = { waiting: { reason: 'CrashLoopBackOff' } };

/** From `{ name: [state, lastState] }`. */
export const statuses = (containers) =>
  Object.entries(containers).map(([name, [state, lastState]]) => ({
    name,
    restartCount: 0,
    state,
    lastState,
  }));

/** A ReplicaSet's pod that started at 0. `owner: null` gives a bare one. */
export function pod({
  name = 'web-abc12',
  owner = 'ReplicaSet',
  containers = { app: [running(0)] },
  ...rest
} = {}) {
  const { metadata, spec, status } = rest;
  const ownerReferences = owner ? [{ kind: owner, name: 'web', controller: true }] : undefined;
  const identity = { name, namespace: 'ns', uid: `uid-${name}`, resourceVersion: '1' };
  return {
    metadata: { ...identity, creationTimestamp: stamp(0), ownerReferences, ...metadata },
    spec: { containers: Object.keys(containers).map((name) => ({ name })), nodeName: 'node-1', ...spec },
    status: { phase: 'Running', startTime: stamp(0), containerStatuses: statuses(containers), ...status },
  };
}

export const MIRROR = { annotations: { 'kubernetes.io/config.mirror': 'x' } };
export const DELETING = { deletionTimestamp: stamp(999) };

export const lock = ({ acquired = 10, renewed = 99.5, ...rest } = {}) => ({
  ...{ kind: 'Lease', namespace: 'ns', name: 'lock', uid: 'uid-lock', resourceVersion: '7' },
  ...{ holder: `web-abc12_${UUID}`, acquiredAt: at(acquired), renewedAt: at(renewed), durationSeconds: 15 },
  // As client-go, which renews at once after it has acquired, and then every 2 s.
  renewals: { seenAt: at(renewed), shortestMs: 5, periodMs: 2000 },
  ...rest,
});

export const stampedBy = ({ metadata }) => ({ watched: true, stamp: { type: 'pod', writer: metadata.uid } });

export const settings = (more = {}) => ({ mode: 'after-exit', onCrash: 'release', ...more });
export const THE_LOCK = [{ kind: 'Lease', name: 'lock' }];

/** Each of `pods` has a pod and its settings. Unless `view` says otherwise, all may write the lock. */
export const whose = (locks, pods, view = {}) =>
  whoseLock(locks, { pods, visible: LOCK_KINDS, mayWrite: () => true, ...view });

export function claim(holder = pod(), locks = [lock()], more = {}) {
  const result = whose(locks, [{ pod: holder, settings: settings(more) }]);
  assert.equal(result.type, 'owned', `no claim: ${JSON.stringify(result.finding)}`);
  return result.claim;
}

/** A moment at which both clocks show the same. */
export const moment = (seconds) => ({ monotonic: at(seconds), wall: at(seconds) });
