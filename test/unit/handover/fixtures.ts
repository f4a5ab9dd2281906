/** A leader that waits, and the Lease that it offers. */
import { formatMicroTime } from '../../../src/model/time.ts';
import { at, ended, pod, running, stamp, UUID } from '../fixtures.ts';
import { monotonicNow } from '../../../src/cluster/client/clock.ts';
import { HOLDING_ENTRIES } from '../../../src/handover/rules/hold.ts';
import { editMetadata } from '../../../src/model/locks/edit.ts';

export const LEADER = pod().metadata.uid;
export const HOLDER = `web-abc12_${UUID}`;
export const micro = (seconds) => formatMicroTime(at(seconds));
export const ours = (fields) =>
  Object.fromEntries(Object.entries(fields).map(([key, value]) => [`lease-handoff.io/${key}`, value]));

/** Deleted at 100, by default with its app's 30 s and its wait of 90 s. */
export const deleted = (grace = 120) => ({
  deletionTimestamp: stamp(100 + grace),
  deletionGracePeriodSeconds: grace,
});

export function waiter({ mode = 'pre-stop', state = running(0), flags = ['--wait=90'], ...rest } = {}) {
  const command = ['/.lease-handoff/shim', 'pre-stop', '--grace=30', ...flags];
  return pod({
    containers: { app: [state] },
    metadata: { labels: ours({ election: mode }), ...rest.metadata },
    spec: { containers: [{ name: 'app', lifecycle: { preStop: { exec: { command } } } }], ...rest.spec },
    status: rest.status,
  });
}

export const leaving = (mode, more?) => waiter({ mode, metadata: deleted(), ...more });
export const exited = (second = 102) =>
  leaving('after-exit', { state: ended(0, second), status: { phase: 'Failed' } });

export const GRANTED = {
  metadata: { name: LEADER },
  spec: { pod: { namespace: 'ns', name: 'web-abc12' }, wait: 'granted', waitUntil: stamp(190), locks: [] },
};

/** The Lease as the shim marks it, at 100. */
export function marked(lease, { asks = '', deadline = 101.2 } = {}) {
  const leaving = `${LEADER}/${new Date(at(deadline)).toISOString()}${asks}`;
  return editMetadata(lease, { annotations: ours({ leaving }) });
}

export function held(resourceVersion = '6', { name = 'lock', renewed = 99 } = {}) {
  return {
    metadata: {
      ...{ namespace: 'ns', name, uid: `uid-${name}`, resourceVersion },
      labels: ours({ watched: 'true' }),
      annotations: ours({ holder: `${LEADER}/${micro(10)}/${HOLDER}` }),
    },
    spec: {
      ...{ holderIdentity: HOLDER, leaseDurationSeconds: 15, leaseTransitions: 3 },
      ...{ acquireTime: micro(10), renewTime: micro(renewed) },
    },
  };
}

export function offered(resourceVersion = '7', { name = 'lock', renewed = 99 } = {}) {
  const lease = held(resourceVersion, { name, renewed });
  Object.assign(lease.metadata.labels, ours({ offered: LEADER }));
  Object.assign(lease.metadata.annotations, ours({ until: micro(renewed + 45) }));
  return withSpec(lease, { holderIdentity: '' });
}

/** An app's own release leaves the offer's label, and ours does not. */
export const released = (resourceVersion, from = held) =>
  withSpec(from(resourceVersion), { holderIdentity: '', leaseDurationSeconds: 1 });

export const withSpec = (lease, spec) => ({ ...lease, spec: { ...lease.spec, ...spec } });

/** What client-go writes once it has read a blank holder. */
export const acquired = (read, holderIdentity = 'next', time = 101) =>
  withSpec(read, { holderIdentity, acquireTime: micro(time), renewTime: micro(time), leaseTransitions: 4 });

/** Calls the chart's entries as the API server does: each only if the one before it has passed the write on. */
export async function throughChain(write, call, timeoutMs = 34_000, hasHungUp = () => false) {
  const deadline = monotonicNow() + timeoutMs;
  let lease = write;
  for (let entry = 0; entry <= HOLDING_ENTRIES; entry++) {
    const next = lease.metadata.annotations?.['lease-handoff.io/held']?.split('/')[1] ?? '0';
    if (next !== String(entry)) break;
    const left = Math.ceil((deadline - monotonicNow()) / 1000) * 1000;
    lease = await call(lease, { timeoutMs: Math.min(entry === 0 ? 1000 : 9000, left), hasHungUp });
  }
  return lease;
}
