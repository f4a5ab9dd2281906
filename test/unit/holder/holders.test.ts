/** What the controller must know of a leader beyond its Lease, and what asking for it may cost. */
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { LEADER_ANNOTATION } from '../../../src/model/locks/read.ts';
import { exited, world } from '../controller/world.ts';
import { DELETING, pod, stamp, UUID } from '../fixtures.ts';
import { HOLDER, ours } from '../handover/fixtures.ts';

const REVIEW = 'create subjectaccessreviews';
const command = ['/.lease-handoff/shim', 'pre-stop', '--grace=30', '--wait=90'];

/** A pod with the hook and a wait. `app` is more of its container. */
const hooked = ({ mode = 'pre-stop', annotations = {}, app = {}, spec = {}, ...more }: any = {}) =>
  pod({
    metadata: { labels: ours({ election: mode }), annotations: ours(annotations) },
    spec: { containers: [{ name: 'app', lifecycle: { preStop: { exec: { command } } }, ...app }], ...spec },
    ...more,
  });

/** Returns at second 24, once the Lease has its stamp. */
async function leading(t, by, { holder = HOLDER, ...options }: any = {}) {
  const w = await world(t, { pods: [by], ...options });
  for (const resource of ['validatingadmissionpolicies', 'validatingadmissionpolicybindings'])
    w.put(resource, { metadata: { name: 'lease-handoff-gate' } });
  options.before?.(w);
  await w.pass(4, () => w.write(holder, { by }));
  return w;
}

/** Whether the lock is freed once its pod has been deleted and has exited. */
async function freedAtExit(w, by, second = 25) {
  w.put('pods', exited({ ...by, metadata: { ...by.metadata, ...DELETING } }, second));
  await w.pass(8);
  return w.lease().spec.holderIdentity === '';
}

const planOf = (w, by) => [w.leader(by).release, w.leader(by).reason, w.leader(by).wait];
const messages = (w, reason) => w.events('Pod').flatMap((e) => (e.reason === reason ? e.message : []));
const BEFORE_STOP = ['before-stop', undefined, 'possible'];

describe('a pre-stop pod that acts outside the API', () => {
  const SIGNS = {
    hostPID: ['acts-outside-api', { spec: { hostPID: true } }],
    privileged: ['acts-outside-api', { app: { securityContext: { privileged: true } } }],
    'a cloud role': ['outside-credentials', { app: { env: [{ name: 'AWS_ROLE_ARN', value: 'x' }] } }],
    'a right to impersonate': ['may-impersonate', {}, { mayImpersonate: () => true }],
  };
  for (const [sign, [reason, shape, options]] of Object.entries<any>(SIGNS)) {
    test(`with ${sign} may wait, is freed after exit, and is told of the annotation`, async (t) => {
      const by = hooked(shape);
      const w = await leading(t, by, options);
      assert.deepEqual(planOf(w, by), ['after-exit', reason, 'possible']);
      assert.match(messages(w, 'FenceIncomplete').join(), /after exit.*acts-outside-api: "false"/);
      assert.ok(await freedAtExit(w, by));
    });

    test(`with ${sign} is fenced if its owner says so`, async (t) => {
      const by = hooked({ ...shape, annotations: { 'acts-outside-api': 'false' } });
      const w = await leading(t, by, options);
      assert.deepEqual([planOf(w, by), messages(w, 'FenceIncomplete')], [BEFORE_STOP, []]);
    });
  }

  test('with no sign is freed after exit if its owner says so', async (t) => {
    const by = hooked({ annotations: { 'acts-outside-api': 'true' } });
    const w = await leading(t, by);
    assert.deepEqual(planOf(w, by), ['after-exit', 'acts-outside-api', 'possible']);
    assert.deepEqual(messages(w, 'FenceIncomplete'), []);
  });

  for (const [key, annotation, release] of [
    [undefined, undefined, 'after-exit'],
    [false, undefined, 'before-stop'],
    [undefined, 'false', 'before-stop'],
    [false, 'true', 'after-exit'],
    [true, 'false', 'after-exit'],
    [false, 'yes', 'after-exit'],
  ]) {
    test(`under a target with the key ${key} and the annotation ${annotation}: ${release}`, async (t) => {
      const by = hooked({ spec: { hostPID: true }, annotations: { 'acts-outside-api': annotation } });
      by.metadata.labels = { app: 'web' };
      const selector = { matchExpressions: [{ key: 'app', operator: 'Exists' }] };
      const targets = [{ namespace: 'ns', selector, election: 'pre-stop', actsOutsideApi: key }];
      const w = await leading(t, by, { config: JSON.stringify({ targets }) });
      assert.equal(w.leader(by).release, release);
    });
  }

  for (const allowed of [true, false]) {
    test(`a failed review means after exit, until it is asked again and gives ${allowed}`, async (t) => {
      let fails = true;
      const refuse = (_verb, _resource, call) => {
        if (fails && call?.body?.spec?.resourceAttributes?.verb === 'impersonate')
          throw new ApiError(500, 'no');
      };
      const by = hooked();
      const w = await leading(t, by, { refuse, mayImpersonate: () => allowed });
      await w.step(2);
      assert.deepEqual(planOf(w, by), ['after-exit', 'review-failed', 'possible']);
      fails = false;
      await w.step(12);
      assert.deepEqual(planOf(w, by), allowed ? ['after-exit', 'may-impersonate', 'possible'] : BEFORE_STOP);
      assert.equal(messages(w, 'FenceIncomplete').length, Number(allowed));
    });
  }

  test('a right that is granted later is noticed, and a handover makes no review of it', async (t) => {
    let [allowed, reviews] = [false, 0];
    const by = hooked();
    const w = await leading(t, by, { mayImpersonate: () => ++reviews > 0 && allowed });
    allowed = true;
    await w.pass(280, () => w.write(HOLDER, { by }));
    assert.equal(w.leader(by).reason, 'may-impersonate');
    const before = reviews;
    assert.ok(await freedAtExit(w, by, 305));
    assert.equal(reviews, before);
  });
});

describe('a Lease with a namesake that is not watched', () => {
  const record = (holderIdentity, second) => ({
    [LEADER_ANNOTATION]: JSON.stringify({
      holderIdentity,
      acquireTime: stamp(second),
      renewTime: stamp(second),
    }),
  });
  const beside = (resource, annotations) => ({
    before: (w) => w.put(resource, { metadata: { namespace: 'ns', name: 'lock', annotations } }),
  });

  for (const [resource, setting] of [
    ['configmaps', 'configMapLocks'],
    ['endpoints', 'endpointsLocks'],
  ]) {
    test(`is neither released, offered nor freed after exit if ${resource} have its other half`, async (t) => {
      const by = hooked();
      const w = await leading(t, by, beside(resource, record(HOLDER, 22)));
      assert.deepEqual(planOf(w, by), ['after-exit', 'half-unreadable', 'declined']);
      assert.equal(await freedAtExit(w, by), false);
      assert.match(messages(w, 'LockNotReleased').join(), RegExp(`add ns to ${setting}`));
    });
  }

  for (const [title, annotations] of Object.entries({
    'has no record': { other: 'x' },
    'has a record from before the app moved to the Lease alone': record('web-old', 5),
  })) {
    test(`is freed if that ${title}`, async (t) => {
      const by = hooked();
      const w = await leading(t, by, beside('configmaps', annotations));
      assert.deepEqual(planOf(w, by), BEFORE_STOP);
      assert.ok(await freedAtExit(w, by));
    });
  }

  test('costs one read of metadata for each kind, however often it is renewed', async (t) => {
    const accepted = [];
    const refuse = (verb, resource, call) =>
      verb === 'get' && /configmaps|endpoints/.test(resource) && accepted.push(call.body.headers.Accept);
    const by = hooked();
    const w = await leading(t, by, { refuse });
    await w.pass(100, () => w.write(HOLDER, { by }));
    assert.deepEqual(
      accepted.map((accept) => /as=(\w+)/.exec(accept)[1]),
      Array(2).fill('PartialObjectMetadata'),
    );
  });

  test('is not freed while the namesake cannot be read', async (t) => {
    const refuse = (verb, resource) => {
      if (resource === 'endpoints') throw new ApiError(403, 'no');
    };
    const by = hooked();
    assert.equal(await freedAtExit(await leading(t, by, { refuse }), by), false);
  });
});

describe('a holder string', () => {
  const LEFT = {
    'a UUID in an argument': [UUID, { args: [`--identity=${UUID}`] }],
    'a UUID in a long script': [UUID, { command: ['sh', '-c', `${'true; '.repeat(3000)}run ${UUID}`] }],
    'made of a UUID in a variable': [`operation-${UUID}`, { env: [{ name: 'ID', value: UUID }] }],
    'a plain word in an argument': ['upgrader', { args: ['--id', 'upgrader'] }],
  };
  for (const [title, [holder, app]] of Object.entries<any>(LEFT)) {
    for (const mode of ['pre-stop', 'after-exit']) {
      test(`that is ${title} is left for the replacement in ${mode}`, async (t) => {
        const by = hooked({ mode, app });
        const w = await leading(t, by, { holder });
        assert.deepEqual(planOf(w, by), ['after-exit', 'fixed-holder', 'declined']);
        assert.equal(await freedAtExit(w, by), false);
      });
    }
  }

  const NODE = { name: 'NODE', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } };
  const FREED = {
    "a StatefulSet's pod name": [
      'web-0',
      { name: 'web-0', owner: 'StatefulSet', app: { args: ['--peers=web-0,web-1'] } },
    ],
    "a node's name": ['node-1', { app: { args: ['--nodes=node-1'], env: [NODE] } }],
    "a random pod name with the spec's UUID": [HOLDER, { app: { args: [`--cluster=${UUID}`] } }],
    'a UUID beside another in the spec': [UUID, { app: { args: [`--cluster=${UUID.replace('0e', 'ff')}`] } }],
    'only the start of a word in the spec': ['up', { app: { args: ['--id=upgrader'] } }],
  };
  for (const [title, [holder, shape]] of Object.entries<any>(FREED)) {
    test(`that is ${title} is freed`, async (t) => {
      const by = hooked(shape);
      const w = await leading(t, by, { holder });
      assert.deepEqual(planOf(w, by), BEFORE_STOP);
      assert.ok(await freedAtExit(w, by));
    });
  }

  /** The first pod's lock is freed, a rival has it for a while, and then the next pod takes it under `holder`. */
  async function secondPod(t, holder, shape = {}) {
    const first = hooked({ mode: 'after-exit', ...shape });
    const w = await leading(t, first, { holder });
    assert.ok(await freedAtExit(w, first));
    await w.write('rival', { by: pod({ name: 'rival' }) });
    await w.write('');
    const next = hooked({ mode: 'after-exit', name: 'web-def34', ...shape });
    next.metadata.uid = 'uid-next';
    w.put('pods', next);
    await w.pass(6, () => w.write(holder, { by: next }));
    return { w, next };
  }

  test('that an earlier pod used is left, also by a replica that started since', async (t) => {
    const { w, next } = await secondPod(t, UUID);
    w.controller.stop();
    await w.addReplica();
    assert.deepEqual(planOf(w, next), ['after-exit', 'fixed-holder', 'declined']);
    assert.equal(await freedAtExit(w, next, 39), false);
  });

  test("that an earlier pod used is freed if it is a StatefulSet's pod name", async (t) => {
    const { w, next } = await secondPod(t, 'web-0', { name: 'web-0', owner: 'StatefulSet' });
    assert.ok(await freedAtExit(w, next, 39));
  });
});

describe("one pod's locks", () => {
  test('leave no answer behind once they are deleted', async (t) => {
    const by = hooked();
    const w = await leading(t, by);
    w.put('leases', w.lease(), 'DELETED');
    await w.step(1);
    w.calls.length = 0;
    // A heartbeat gets no Leader, so it costs a review only if no answer is remembered.
    await w.write(HOLDER, { by, spec: { acquireTime: undefined } });
    assert.ok(w.calls.includes(REVIEW));
  });

  test("take few connections, and do not hold up another pod's Leader", async (t) => {
    const [greedy, other] = [hooked(), hooked({ name: 'web-def34' })];
    let [inFlight, most] = [0, 0];
    const refuse = async (_verb, _resource, call) => {
      if (!/many-/.test(JSON.stringify(call ?? '')) || /leaders/.test(call.path)) return;
      most = Math.max(most, ++inFlight);
      await new Promise((resolve) => setTimeout(resolve, 100));
      inFlight--;
    };
    const times = { acquireTime: stamp(10), renewTime: stamp(19), leaseDurationSeconds: 4 };
    const lease = (name, holderIdentity) => ({
      metadata: { namespace: 'ns', name },
      spec: { holderIdentity, ...times },
    });
    const leases = Array.from({ length: 40 }, (_, i) => lease(`many-${i}`, HOLDER));
    const w = await world(t, {
      pods: [greedy, other],
      leases: [...leases, lease('lock', 'web-def34')],
      refuse,
    });
    await w.step(0.1);
    assert.deepEqual([w.leader(other).locks.length, w.leader(greedy)], [1, undefined]);
    for (let i = 0; i < 40; i++) await w.step(0.1);
    assert.equal(w.leader(greedy).locks.length, 40);
    assert.equal(most, 8);
  });
});
