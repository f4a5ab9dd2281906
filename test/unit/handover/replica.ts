/** One replica's machine against a server that a test can make differ from the cache, as no real cluster does on demand. */
import { setImmediate as turn } from 'node:timers/promises';
import { pino } from 'pino';
import { ClusterCache } from '../../../src/cluster/cache/cluster.ts';
import { slimPod } from '../../../src/cluster/cache/slim-pod.ts';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { Bids } from '../../../src/handover/bids.ts';
import { tidyLeftovers } from '../../../src/handover/leftovers.ts';
import { Handovers } from '../../../src/handover/reconciler.ts';
import { Holders } from '../../../src/holder/holders.ts';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { editMetadata } from '../../../src/model/locks/edit.ts';
import { readLease } from '../../../src/model/locks/read.ts';
import { handOver } from '../../../src/webhook/leases.ts';
import { pod } from '../fixtures.ts';
import { acquired, deleted, LEADER, offered, ours, throughChain } from './fixtures.ts';
import { Silences } from '../../../src/handover/silences.ts';
import { mockClocks } from '../clocks.ts';

export const bidder = (name, metadata?) =>
  pod({ name, metadata: { labels: ours({ election: 'pre-stop' }), ...metadata } });

const json = (value) => JSON.parse(JSON.stringify(value, (_, each) => each ?? undefined));

/** Lets everything happen that waits for no timer. */
export async function settle() {
  for (let i = 0; i < 3; i++) await turn();
}

function nameOf({ metadata, spec }) {
  if (metadata.labels?.['lease-handoff.io/offered']) return 'offer';
  if (spec) return spec.holderIdentity ? 'withdraw' : 'release';
  if (metadata.annotations['lease-handoff.io/declined']) return 'decline';
  return metadata.annotations['lease-handoff.io/until'] ? 'prolong' : 'tidy';
}

/** `acts` lists what it does to the cluster, in order. The Leader's writes are in `records` instead. */
export function replica(t, objects, faults = {}) {
  const server = { objects: new Map(), allowed: true, proves: true, lists: 0, ...faults };
  const [acts, patches, records, reports, phases] = [[], [], [], [], []];
  const find = (path) => server.objects.get(path.split('/').at(-1));
  const record = (spec) => {
    records.push(spec);
    if (spec) return show({ metadata: { name: LEADER }, spec });
    server.objects.delete(LEADER);
    return cache.leaders.delete(LEADER);
  };
  function dryRun(lease, { metadata }) {
    server.onDryRun?.();
    if (!metadata.labels) return server.webhookAway ? editMetadata(lease, metadata) : lease;
    if (server.gateOpen) return lease;
    throw new ApiError(403, "ValidatingAdmissionPolicy 'lease-handoff-gate' denied it");
  }
  const api = {
    get: async (path) => (server.onGet?.(path), find(path)),
    create: async (path, { spec }) =>
      path.endsWith('reviews')
        ? { status: { allowed: server.allowed && spec.resourceAttributes.resource === 'leases' } }
        : record(json(spec)),
    async *pages() {
      yield { items: server.unlabelled ?? [] };
    },
    list: async () => (server.lists++, server.heartbeats?.() ?? []),
    async call(_method, path) {
      if (path.includes('/leaders/')) return record(undefined);
      acts.push('delete');
      const { metadata, ...rest } = find(path);
      return show({ ...rest, metadata: { ...metadata, ...deleted(), resourceVersion: '2' } });
    },
    async patch(path, body, options?) {
      const old = find(path);
      if (!old) throw new ApiError(404, 'it is gone');
      if (options?.query?.dryRun) return dryRun(old, body);
      if (path.includes('/leaders/')) {
        const isStop = !body.metadata;
        if (isStop) acts.push('stop');
        record(json({ ...old.spec, ...body.spec }));
        if (isStop) server.onStop?.();
        return {};
      }
      acts.push(`${nameOf(body)} ${old.metadata.name}`);
      patches.push(body);
      server.onPatch?.();
      const { resourceVersion } = find(path).metadata;
      if (resourceVersion !== body.metadata.resourceVersion) throw new ApiError(409, 'it has changed');
      const { metadata } = editMetadata(old, body.metadata);
      const next = String(Number(resourceVersion) + 1);
      return show({ metadata: { ...metadata, resourceVersion: next }, spec: { ...old.spec, ...body.spec } });
    },
  };
  const fence = {
    async raise(_uid, entry) {
      acts.push(`fence ${entry.locks}`);
      if (!server.fenceFault) showFence();
      return server.fenceFault;
    },
    prove: async () => acts.push('prove') && server.proves,
  };
  const [config, log] = [parseConfig(server.config ?? ''), pino({ level: 'silent' })];
  const cache = new ClusterCache(api, config, log);
  Object.defineProperty(cache, 'gateInPlace', { get: () => !server.gateMissing });
  Object.defineProperty(cache, 'fenceInPlace', { get: () => !server.fenceMissing });
  cache.pods.retarget(config.targets);
  Object.defineProperty(cache, 'contactSince', { get: () => server.inContactSince });
  const observer = {
    onPhase: (uid, phase) => uid === LEADER && phases.push(phase),
    onReport({ outcome, finding }) {
      if (!reports.includes(`${outcome} ${finding.reason}`)) reports.push(`${outcome} ${finding.reason}`);
    },
  };
  const holders = new Holders(api, config, cache);
  const holdGate = async () => !server.holdFails;
  const silences = new Silences({ api, config, log, cache });
  const handovers = new Handovers({ api, config, log, cache, holders, silences, fence, holdGate, observer });
  const leftovers = tidyLeftovers(api, cache, log);
  const bids = new Bids({ api, config, cache, handovers });

  /** `store` changes the server alone, and `show` the cache too. */
  const store = (object) => server.objects.set(object.metadata.name, object);
  function show(object) {
    store(object);
    const { uid, namespace, name } = object.metadata;
    if (object.status) {
      cache.pods.accept(cache.pods.get(uid)?.pod, slimPod(object));
    } else if (name === LEADER) {
      cache.leaders.set(name, object);
      cache.emit('leader', name);
    } else {
      const before = cache.locks.lease(`${namespace}/${name}`);
      cache.locks.accept(before, readLease(object));
      cache.emit('lock', before, cache.locks.lease(`${namespace}/${name}`));
    }
    return object;
  }
  function showFence() {
    cache.fence = { pods: { [LEADER]: {} } };
    cache.emit('fence');
  }
  [...(server.peers ?? [bidder('next'), bidder('third')]), ...objects].forEach(show);

  // The queue's timers do not keep a process alive.
  const alive = setInterval(() => undefined, 1000);
  t.after(() => (clearInterval(alive), handovers.stop(), leftovers.setConcurrency(0)));
  /** Nothing happens before the first call. */
  async function look() {
    handovers.start();
    leftovers.setConcurrency(1);
    handovers.resync();
    await settle();
  }

  const handler = handOver({ handOver: (...args) => bids.answer(...args) });
  /** Sends a review of an acquisition of `read`, and gives the version that is signed off, if any. */
  async function ask({ read = offered('7'), old = read, by = 'next', timeoutMs, dryRun, hasHungUp } = {}) {
    const extra = {
      'authentication.kubernetes.io/pod-uid': [`uid-${by}`],
      'authentication.kubernetes.io/pod-name': [by],
    };
    const userInfo = { username: 'system:serviceaccount:ns:web', extra };
    const request = { kind: { kind: 'Lease' }, oldObject: old, userInfo, dryRun };
    const review = async (object, call) => {
      const { patch = [] } = await handler({ ...request, object }, call);
      return { ...object, metadata: patch[0]?.value ?? object.metadata };
    };
    const stored = await throughChain(acquired(read, by), review, timeoutMs, hasHungUp);
    await settle();
    return stored.metadata.annotations['lease-handoff.io/signed-off'];
  }
  const leader = () => server.objects.get(LEADER)?.spec;
  return {
    server,
    acts,
    patches,
    records,
    reports,
    phases,
    cache,
    silences,
    store,
    show,
    showFence,
    look,
    ask,
    leader,
  };
}

/** With mock timers. `pass` lets so many seconds go by, and calls `each` before every tenth of one. */
export function replicaInTime(t, objects, faults?) {
  const stepClock = mockClocks(t, { apis: ['Date', 'setTimeout', 'setInterval'] });
  async function pass(seconds, each?) {
    for (let ms = seconds * 1000; ms > 0; ms -= 100) {
      each?.();
      t.mock.timers.tick(Math.min(ms, 100));
      await settle();
    }
  }
  return { ...replica(t, objects, faults), pass, stepClock };
}
