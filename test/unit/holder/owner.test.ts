import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import * as fc from 'fast-check';
import { decideFor } from '../../../src/handover/rules/exit.ts';
import { whyNotBeforeStop } from '../../../src/handover/rules/leader.ts';
import { contenders, claimBy } from '../../../src/holder/rules/owner.ts';
import { stampWrite } from '../../../src/holder/rules/stamping.ts';
import { readLease } from '../../../src/model/locks/read.ts';
import { formatMicroTime } from '../../../src/model/time.ts';
import {
  at,
  DELETING,
  ended,
  lock,
  MIRROR,
  pod,
  running,
  settings,
  stamp,
  stampedBy,
  THE_LOCK,
  UUID,
  whose,
  moment,
} from '../fixtures.ts';

const onHost = (name, more = {}) => pod({ name, ...more, spec: { hostNetwork: true, ...more.spec } });
const startedAt = (created, started) => ({
  metadata: { creationTimestamp: stamp(created) },
  status: { startTime: started && stamp(started) },
});

/** Whether `other`, which is not enrolled, keeps the lock from counting as `own`'s. */
function isRival(other, held, { own = onHost('old'), asks = settings({ locks: THE_LOCK }), ...view } = {}) {
  const candidates = [{ pod: own, settings: asks }, other.pod ? other : { pod: other }];
  const { refusals } = claimBy(whose([lock(held)], candidates, view), own.metadata.uid);
  assert.ok(refusals.every(({ reason }) => reason === 'rival-pod'));
  return refusals.length > 0;
}

describe('a rival', () => {
  const NODE = { holder: 'node-1' };

  test('is a live pod with that name, which may write the lock', () => {
    assert.equal(isRival(onHost('new'), NODE), true);
    assert.equal(isRival(onHost('new', { status: { phase: 'Pending' } }), NODE), true);
    assert.equal(isRival(onHost('lost', { status: { phase: 'Failed' } }), NODE), true);
    assert.equal(isRival(onHost('new', { spec: { nodeName: 'node-10' } }), NODE), false);
    const agent = onHost('agent', { spec: { serviceAccountName: 'other' } });
    assert.equal(isRival(agent, NODE), true);
    assert.equal(isRival(agent, NODE, { mayWrite: (each) => each !== agent }), false);
    const done = { containers: { app: [ended(0, 1)] }, status: { phase: 'Failed' } };
    assert.equal(isRival(onHost('done', done), NODE), false);
  });

  test('may be in another namespace', () => {
    const web = (namespace) =>
      pod({ name: 'web-0', owner: 'StatefulSet', metadata: { namespace, uid: namespace } });
    for (const holder of ['web-0', `web-0_${UUID}`])
      assert.equal(isRival(web('green'), { holder }, { own: web('ns') }), true);
  });

  test('counts without a stamp even against a random name', () => {
    assert.equal(isRival(pod({ name: 'copy', spec: { hostname: 'web-abc12' } }), {}, { own: pod() }), true);
  });

  test('has its rights reviewed, if the stamp or any half of the lock points to it', () => {
    const pods = [pod({ name: 'stamped' }), onHost('namesake'), pod({ name: 'stranger' })];
    const election = [
      lock({ holder: 'node-1', ...stampedBy(pods[0]) }),
      lock({ kind: 'ConfigMap', holder: '' }),
    ];
    assert.deepEqual(
      contenders(
        election,
        pods.map((pod) => ({ pod })),
      ),
      pods.slice(0, 2),
    );
  });

  test('is not a pod that came after the last renewal of a per-process holder', () => {
    const held = { holder: `node-1_${UUID}` };
    assert.equal(isRival(onHost('new', startedAt(101)), held), false);
    assert.equal(isRival(onHost('new', startedAt(50, 50)), held), true);
    assert.equal(isRival(onHost('new', startedAt(99, 99)), { ...held, renewed: 99 }), true);
    assert.equal(
      isRival(
        onHost('undated', { metadata: { creationTimestamp: undefined }, status: { startTime: undefined } }),
        held,
      ),
      true,
    );
    assert.equal(isRival(onHost('skewed', startedAt(101, 90)), held), true);
    assert.equal(isRival(onHost('new', startedAt(101, 101)), NODE), true);
  });

  test('counts against a stamp only if it could choose the very same string', () => {
    const by = stampedBy(onHost('old'));
    for (const holder of ['node-1', 'shipper-node-1', 'constant']) {
      assert.equal(isRival(onHost('new'), { holder, ...by }), true, holder);
    }
    for (const holder of [`node-1_${UUID}`, UUID, 'node-1-q7w4n8m2zt', 'agent-old']) {
      assert.equal(isRival(onHost('new'), { holder, ...by }), false, holder);
    }
    assert.equal(
      isRival(onHost('far', { spec: { nodeName: 'node-2' } }), { holder: 'shipper-node-1', ...by }),
      false,
    );
  });

  test("of a static pod is its target's pod on its node, however young its mirror", () => {
    const asks = settings({ locks: THE_LOCK });
    const mirror = (name, spec) =>
      onHost(name, { spec, metadata: { ...MIRROR, creationTimestamp: stamp(500) } });
    const rivals = (other) => isRival(other, { holder: `node-1_${UUID}` }, { own: mirror('old'), asks });
    assert.equal(rivals({ pod: mirror('new'), settings: asks }), true);
    assert.equal(rivals({ pod: mirror('new'), settings: asks, goneAt: 1 }), false);
    assert.equal(rivals({ pod: mirror('new', { nodeName: 'node-2' }), settings: asks }), false);
    const restarted = { ...mirror('new'), status: { phase: 'Running', startTime: stamp(500) } };
    assert.equal(rivals({ pod: restarted, settings: asks }), true);
    const ofAnotherTarget = (name) => ({
      pod: mirror('new'),
      settings: settings({ locks: [{ kind: 'Lease', name }] }),
    });
    assert.equal(rivals(ofAnotherTarget('lock')), true);
    assert.equal(rivals(ofAnotherTarget('other')), false);
    assert.equal(rivals(mirror('unenrolled')), false);
    assert.equal(rivals(onHost('plain')), false);
  });
});

test("of a StatefulSet's ended pods, only the last owns the lock", () => {
  const [first, last] = [100, 200].map((end) => ({
    settings: settings(),
    pod: pod({
      name: 'web-0',
      owner: 'StatefulSet',
      containers: { app: [ended(0, end)] },
      metadata: { uid: `ended-${end}` },
      status: { phase: 'Failed' },
    }),
  }));
  for (const candidates of [
    [first, last],
    [last, first],
  ]) {
    const ownership = whose([lock({ holder: 'web-0' })], candidates);
    assert.equal(ownership.claim.pod, last.pod);
    assert.deepEqual(claimBy(ownership, 'ended-100').refusals, [{ reason: 'earlier-pod' }]);
  }
});

test('a live pod owns the lock before an ended one whose other name fits the holder too', () => {
  const live = pod({ name: 'elector-web-1' });
  const over = pod({ name: 'web', containers: { app: [ended(0, 100)] }, status: { phase: 'Failed' } });
  const candidates = [over, live].map((each) => ({ pod: each, settings: settings() }));
  assert.equal(whose([lock({ holder: 'elector-web-1' })], candidates).claim.pod, live);
});

/** Makes up who really wrote a Lease, lets the webhook see some of the writes, and checks each verdict against the truth. */
test("no mix of pods, credentials and missed stamps frees a live writer's lock, or fences the wrong pod", async () => {
  const name = fc.constantFrom('web-0', 'web-1', 'web-10');
  const anyPod = fc.record({
    name,
    namespace: fc.constantFrom('ns', 'other'),
    hostname: fc.option(name, { nil: undefined, freq: 2 }),
    hostNetwork: fc.boolean(),
    labelled: fc.boolean(),
    namesLock: fc.boolean(),
    ownToken: fc.boolean(),
    alive: fc.boolean(),
  });
  const world = fc.record({
    specs: fc.uniqueArray(anyPod, {
      minLength: 2,
      maxLength: 4,
      selector: (p) => `${p.namespace}/${p.name}`,
    }),
    form: fc.constantFrom('{host}', '{host}_{uuid}', '{uuid}', 'leader-{host}'),
    writes: fc.array(fc.record({ by: fc.nat(), missed: fc.boolean(), expired: fc.boolean() }), {
      minLength: 1,
      maxLength: 4,
    }),
  });
  const hook = [{ name: 'app', lifecycle: { preStop: { exec: { command: ['/.lease-handoff/shim'] } } } }];
  const seen = { released: 0, fenced: 0 };

  const property = fc.property(world, ({ specs, form, writes }) => {
    const pods = specs.map((spec, i) => {
      const { name, namespace, hostname, hostNetwork, alive } = spec;
      const host = hostNetwork ? 'node-1' : (hostname ?? name);
      const locks = spec.namesLock ? [{ ...THE_LOCK[0], namespace: 'ns' }] : undefined;
      return {
        ...spec,
        holder: form.replace('{host}', host).replace('{uuid}', UUID.replace('0', i)),
        settings: spec.labelled ? settings({ mode: 'pre-stop', locks }) : undefined,
        pod: pod({
          name,
          owner: 'StatefulSet',
          containers: { app: [alive ? running(0) : ended(0, 200)] },
          metadata: { namespace, uid: `uid-${i}`, ...DELETING },
          spec: { hostname, hostNetwork, containers: hook },
          status: { phase: alive ? 'Running' : 'Failed' },
        }),
      };
    });

    let lease = {
      metadata: { namespace: 'ns', name: 'lock', labels: { 'lease-handoff.io/watched': 'true' } },
      spec: {},
    };
    let [clock, leaders] = [10, []];
    for (const { by, missed, expired } of writes) {
      const writer = pods[by % pods.length];
      const renews = lease.spec.holderIdentity === writer.holder;
      const now = formatMicroTime(at((clock += renews && !expired ? 2 : 20)));
      // A namesake renews, and leads beside those that renewed within the lease's duration.
      leaders = renews && !expired ? [...leaders, writer] : [writer];
      const acquireTime = renews ? lease.spec.acquireTime : now;
      const next = {
        ...lease,
        spec: { holderIdentity: writer.holder, leaseDurationSeconds: 15, acquireTime, renewTime: now },
      };
      const caller = writer.ownToken ? writer.pod.metadata.uid : 'not-a-pod';
      lease = missed ? next : stampWrite({ old: lease, lease: next, writer: caller }, () => false);
    }

    const held = { ...readLease(lease), renewals: lock().renewals };
    const { claims } = whose([held], pods);
    assert.ok(claims.filter(({ refusals }) => refusals.length === 0).length <= 1);
    for (const claim of claims) {
      const own = pods.find((each) => each.pod === claim.pod);
      if (decideFor(claim, { ...own, runsChangedAt: 0 }, moment(300))?.action === 'release') {
        seen.released++;
        assert.ok(!leaders.some(({ alive }) => alive), 'a leader is alive');
      }
      if (own.alive && claim.refusals.length === 0 && !whyNotBeforeStop(claim)) {
        seen.fenced++;
        assert.ok(
          leaders.every((each) => !each.alive || (each === own && own.ownToken)),
          'the fence misses a leader',
        );
      }
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 10_000 });
  assert.ok(seen.released > 500 && seen.fenced > 200, JSON.stringify(seen));
});
