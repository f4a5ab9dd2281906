/** The orders and the rare states that a real cluster cannot be made to show on demand. */
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { KubeConfig } from '@kubernetes/client-node';
import { Api } from '../../../src/cluster/client/api.ts';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { STAMP_ANNOTATION, WATCHED_LABEL } from '../../../src/model/names.ts';
import { Flights } from '../../../src/removal/flights.ts';
import { Holds } from '../../../src/removal/holds.ts';
import { letGoTogether } from '../../../src/removal/objects.ts';
import { emptyUnusedFence, holdSupport, sweepPods } from '../../../src/removal/sweep.ts';

const REMOVAL = 'lease-handoff.io/removal';
const DELETE = '$deleteFromPrimitiveList/finalizers';
const TERMINATING = { deletionTimestamp: '2030-01-01T00:00:00Z' };
const found = (path, finalizers = [], metadata = {}) => ({
  path,
  object: { metadata: { finalizers, ...metadata } },
});

function recorder(answer = () => ({})) {
  const patches = [];
  const patch = async (path, body) => (patches.push([path, body.metadata ?? body]), answer());
  return { api: { patch, get: async () => undefined }, patches };
}

describe('holding', () => {
  const sizes = (patches) =>
    patches.map(([path, { finalizers }]) => `${path.split('/')[4]} ${finalizers.length}`);

  test('30 pods at once take one write of the policy and then of the binding, and those that come meanwhile one more', async () => {
    let second;
    const { api, patches } = recorder(() => (second ??= Promise.all([burst('a'), burst('b')])) && {});
    const holds = new Holds(api, { guard: () => ({}) }, 'name');
    const burst = (prefix) => Promise.all(Array.from({ length: 30 }, (_, i) => holds.hold(prefix + i)));
    await burst('a');
    await second;
    const batch = ['validatingadmissionpolicies 30', 'validatingadmissionpolicybindings 30'];
    assert.deepEqual(sizes(patches), [...batch, ...batch]);
  });

  test('only a finalizer on both saves the writes, and a refusal harms no later pod', async () => {
    const answers = [() => Promise.reject(new ApiError(422, 'it is being deleted'))];
    const { api, patches } = recorder(() => answers.shift()?.());
    const policy = found('', ['lease-handoff.io/both', 'lease-handoff.io/half']).object;
    const binding = found('', ['lease-handoff.io/both']).object;
    const holds = new Holds(api, { guard: () => ({ policy, binding }) }, 'name');
    await holds.hold('lease-handoff.io/both');
    await assert.rejects(holds.hold('lease-handoff.io/half'), { status: 422 });
    await holds.hold('lease-handoff.io/half');
    assert.equal(patches.length, 3);
  });
});

describe('a pod is in flight', () => {
  const fence = { pods: { a: { namespace: 'ns', name: 'web' } } };
  const pod = (phase, state, uid = 'a') => ({
    metadata: { uid, namespace: 'ns', name: 'web' },
    status: { phase, containerStatuses: [{ state: { [state]: {} } }] },
  });

  /** `after` lets time pass, and gives whether the pod `a` is in flight then. */
  function setUp(t, server, known = undefined) {
    let now = 0;
    t.mock.method(performance, 'now', () => now);
    const api = {
      get: async (path) => (path.includes('/pods/') ? server.pod?.() : server.leader),
      list: async () => server.leases ?? [],
    };
    const flights = new Flights(api, [], () => known);
    return async (ms) => ((now += ms), (await flights.among(['a'], server.fence)).length === 1);
  }

  test('until the kubelet reports its end, which the phase of a lost node is not', async (t) => {
    const server = { fence, pod: () => pod('Failed', 'running') };
    const after = setUp(t, server);
    assert.deepEqual([await after(0), await after(600_000)], [true, true]);
    server.pod = () => pod('Failed', 'terminated');
    assert.equal(await after(0), false);
  });

  test('for 30 s after it has vanished, whatever became of a namesake', async (t) => {
    const after = setUp(t, { fence, pod: () => pod('Failed', 'terminated', 'namesake') });
    assert.deepEqual([await after(0), await after(29_999), await after(1)], [true, true, false]);
  });

  test('if it has only lost its label, is known only by its Leader, or cannot be looked for', async (t) => {
    const running = () => pod('Running', 'running');
    for (const [server, known] of [
      [{ pod: running }, { pod: running(), goneAt: 1 }],
      [{ pod: running, leader: { spec: { pod: fence.pods.a } } }],
      [{ fence, pod: () => Promise.reject(new ApiError(403, 'forbidden')) }],
    ]) {
      const after = setUp(t, server, known);
      assert.deepEqual([await after(0), await after(600_000)], [true, true]);
    }
  });

  test('and one list of the offers serves all that are gone', async (t) => {
    let now = 0;
    t.mock.method(performance, 'now', () => now);
    const list = t.mock.fn(async () => []);
    const flights = new Flights({ get: async () => undefined, list }, [], () => undefined);
    await flights.among(['a', 'b'], undefined);
    now = 30_000;
    assert.deepEqual([await flights.among(['a', 'b'], undefined), list.mock.callCount()], [[], 1]);
  });

  test('while the gate guards an offer of its own', async (t) => {
    const offer = (until, stamp = 'a/then/holder') => ({
      metadata: {
        labels: { 'lease-handoff.io/offered': 'a', [WATCHED_LABEL]: 'true' },
        annotations: { 'lease-handoff.io/until': until, [STAMP_ANNOTATION]: stamp },
      },
      spec: { leaseDurationSeconds: 15, acquireTime: 'then' },
    });
    const server = { leases: [offer('2100-01-01T00:00:00.000000Z')] };
    const after = setUp(t, server);
    assert.deepEqual([await after(0), await after(600_000)], [true, true]);
    server.leases = [offer('2000-01-01T00:00:00.000000Z')];
    assert.equal(await after(0), false);
    server.leases = [offer('2100-01-01T00:00:00.000000Z', '')];
    assert.equal(await after(0), false);
  });
});

describe('a sweep', () => {
  const none = { fence: {}, gate: {}, backup: {}, elections: [], removal: [] };

  test("takes off only the finalizers of pods that are over, and the binding's first", async () => {
    const { api, patches } = recorder();
    const all = ['example.com/theirs', 'lease-handoff.io/over', 'lease-handoff.io/alive'];
    const gate = { policy: found('policy', all), binding: found('binding', all) };
    const entries = found('fence', all, { resourceVersion: '7' });
    await sweepPods(api, { ...none, gate, entries }, { among: async () => [{ uid: 'alive' }] });
    assert.deepEqual(patches, [
      ['binding', { [DELETE]: [all[1]] }],
      ['fence', { resourceVersion: '7', finalizers: [all[0], all[2]] }],
      ['policy', { [DELETE]: [all[1]] }],
    ]);
  });

  describe('ends the hold', () => {
    const HOLD = 'lease-handoff.io/hold-first';
    const objects = {
      ...none,
      fence: { policy: found('policy', [HOLD]), binding: found('binding', [HOLD]) },
    };
    const nobody = { among: async () => [] };

    test('on the Fence first, and then on the binding and the policy', async () => {
      const { api, patches } = recorder();
      api.get = async () => found('', [], { resourceVersion: '7' }).object;
      assert.deepEqual(await sweepPods(api, objects, nobody), []);
      const [[, { resourceVersion, annotations }], ...rest] = patches;
      assert.equal(resourceVersion, '7');
      assert.match(annotations['lease-handoff.io/hold'], /^[\da-f-]{36}$/);
      assert.deepEqual(rest, [
        ['binding', { [DELETE]: [HOLD] }],
        ['policy', { [DELETE]: [HOLD] }],
      ]);
    });

    test('not if a pod is fenced at the last moment', async () => {
      const { api, patches } = recorder(() => Promise.reject(new ApiError(409, 'it has changed')));
      api.get = async () => found('', patches.length > 0 ? ['lease-handoff.io/late'] : []).object;
      assert.deepEqual(await sweepPods(api, objects, nobody), [{ uid: 'late' }]);
      assert.equal(patches.length, 1);
    });
  });

  test("holds up a covered namespace's deletion only for its own pods, or in an uninstall", async () => {
    const role = (namespace) => found(namespace, [REMOVAL], { namespace, ...TERMINATING });
    const objects = { ...none, elections: [role('busy'), role('idle')] };
    const { api, patches } = recorder();
    const inFlight = [{ uid: 'a', namespace: 'busy' }];
    await holdSupport(api, { ...objects, account: found('account', [REMOVAL], TERMINATING) }, inFlight);
    assert.deepEqual(patches, []);
    await holdSupport(api, { ...objects, account: found('account', [REMOVAL]) }, inFlight);
    assert.deepEqual(patches, [['idle', { [DELETE]: [REMOVAL] }]]);
  });

  test('empties the Fence only if neither policy stays', async () => {
    const entries = { path: 'fence', object: { metadata: {}, pods: { a: {} } } };
    const { api, patches } = recorder();
    for (const guard of ['fence', 'backup'])
      await emptyUnusedFence(api, { ...none, entries, [guard]: { policy: found('policy') } }, 'home');
    assert.deepEqual(patches, []);
    await emptyUnusedFence(api, { ...none, entries }, 'home');
    assert.deepEqual(patches, [['fence', { pods: { a: null } }]]);
  });
});

test('none of the last finalizers is taken off before the server has authorised all', async (t) => {
  const steps = [];
  const server = createServer().listen(0, '127.0.0.1');
  server.on('checkContinue', async (request, response) => {
    if (request.url === '/slow') await sleep(100);
    steps.push('authorised');
    response.writeContinue();
    steps.push(...(await json(request)).metadata[DELETE]);
    response.end('{}');
  });
  await once(server, 'listening');
  t.after(() => server.close().closeAllConnections());
  const config = new KubeConfig();
  const cluster = { name: 'mock', server: `http://127.0.0.1:${server.address().port}`, skipTLSVerify: true };
  config.loadFromClusterAndUser(cluster, { name: 'user' });

  await letGoTogether(new Api(config), [
    found('/quick', [REMOVAL]),
    found('/slow', [REMOVAL]),
    found('/free'),
  ]);
  assert.deepEqual(steps, ['authorised', 'authorised', REMOVAL, REMOVAL]);
});
