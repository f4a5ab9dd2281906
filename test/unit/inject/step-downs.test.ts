import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { missedInjection, planInjection } from '../../../src/inject/rules/plan.ts';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { mutate } from '../../../src/webhook/pods.ts';
import { world } from '../controller/world.ts';
import { ended, running, statuses } from '../fixtures.ts';
import { patched, pod as template } from './pods.ts';
import { SHIM, waitsFor } from './pulling-pods.ts';

const VERSIONS = { Job: 'batch/v1', Cluster: 'example.com/v1' };
const NO_IMAGE = waitsFor('ErrImagePull', 'failed to pull image "shim:1"');

function stepOf({ spec }) {
  if (spec.initContainers) return 'init-container';
  return spec.volumes.some(({ image }) => image) ? 'image-volume' : 'no-hook';
}

/** An owner of this kind, two replicas, and an API server that stores what it is told to. */
async function setUp(t, { kind = 'StatefulSet', shim = '', more = '', refuse = undefined } = {}) {
  const config = `shim: {image: "shim:1", ${shim}}\n${more}`;
  const w = await world(t, { config, refuse });
  const replicas = [w.controller, await w.addReplica()];
  const owner = {
    apiVersion: VERSIONS[kind] ?? 'apps/v1',
    kind,
    name: 'web',
    uid: 'uid-web',
    controller: true,
  };
  let count = 0;

  function fresh(revision = '1', namespace = 'ns') {
    const pod = template();
    pod.metadata.labels['controller-revision-hash'] = revision;
    return { ...pod, metadata: { ...pod.metadata, namespace, ownerReferences: kind ? [owner] : undefined } };
  }
  /** The pod as the webhook leaves it. */
  async function ask({ object = fresh(), replica = replicas[0], dryRun = false } = {}) {
    const handler = mutate({ shim: parseConfig(config).shim, stepDowns: replica.stepDowns });
    const { namespace } = object.metadata;
    const { patch = [] } = await handler({ uid: '1', operation: 'CREATE', namespace, object, dryRun }, 3000);
    return patched(object, patch);
  }
  async function store(pod, status = { phase: 'Running' }) {
    const name = `web-${++count}`;
    const metadata = { name, uid: name, creationTimestamp: new Date().toISOString(), ...pod.metadata };
    const stored = w.put('pods', { ...pod, metadata, status });
    await w.step(0.5);
    return stored;
  }
  const stick = (pod, status = {}) =>
    store(pod, {
      phase: 'Pending',
      initContainerStatuses: pod.spec.initContainers && statuses({ [SHIM]: [NO_IMAGE] }),
      containerStatuses: statuses({
        app: [pod.spec.initContainers ? waitsFor('PodInitializing') : NO_IMAGE],
      }),
      ...status,
    });
  /** Asks with a growing pause, as a controller does, until `admits` lets a pod in. Gives it and the seconds taken. */
  async function create(admits, pause = 0.01, split = false) {
    for (let seconds = 0, i = 0; seconds < 300; seconds += pause, pause *= 2) {
      const pod = await ask({ replica: replicas[split ? i++ % 2 : 0] });
      if (admits(pod, seconds)) return { pod: await store(pod), seconds };
      await w.step(pause);
    }
    assert.fail('no pod was admitted');
  }
  const fails = (message) =>
    w.put('replicasets', {
      metadata: { namespace: 'ns', name: 'web', uid: owner.uid },
      status: { conditions: message && [{ type: 'ReplicaFailure', reason: 'FailedCreate', message }] },
    });
  const steps = () => w.all('stepdowns').map(({ spec }) => spec.step);
  const next = async (options?) => stepOf(await ask({ dryRun: true, ...options }));
  return { ...w, replicas, fresh, ask, store, stick, create, fails, steps, next };
}

const unhooked = (pod) => stepOf(pod) === 'no-hook';

describe('a stuck pod', () => {
  it('is replaced by one with an init container, and that by one with no hook', async (t) => {
    const w = await setUp(t, { shim: 'delivery: image-volume' });
    for (const step of ['image-volume', 'init-container']) {
      const pod = await w.ask();
      assert.equal(stepOf(pod), step);
      await w.stick(pod);
      assert.deepEqual(w.all('pods'), []);
    }
    const pod = await w.store(await w.ask({ replica: w.replicas[1] }));
    assert.deepEqual(pod.spec, w.fresh().spec);
    assert.ok(!missedInjection(pod));
    assert.equal(await w.next({ replica: await w.addReplica() }), 'no-hook');
    assert.equal(await w.metric('lease_handoff_injection_suspended', { scope: 'namespace' }), 3);
    const [first, second, ...others] = w.events('StatefulSet').map(({ message }) => message);
    assert.match(first, /^The hook comes by an init container.*ErrImagePull/);
    assert.match(second, /^No hook is added.*\[image-failing]$/);
    assert.deepEqual(others, []);
  });

  it('costs no other template or namespace the hook', async (t) => {
    const w = await setUp(t);
    await w.stick(await w.ask());
    assert.equal(await w.next(), 'no-hook');
    for (const object of [w.fresh('2'), w.fresh('1', 'other')]) {
      assert.equal(await w.next({ object }), 'init-container');
    }
  });

  it("has a template that changes with the shim's pull policy and pull secrets", async (t) => {
    const notes = new Set();
    for (const shim of ['pullSecrets: []', 'pullPolicy: Always', 'pullSecrets: [a]']) {
      await t.test(shim, async (t) => {
        notes.add(JSON.stringify((await (await setUp(t, { shim })).ask()).metadata.annotations));
      });
    }
    assert.equal(notes.size, 3);
  });

  for (const [title, options, status] of [
    ["a Job's", { kind: 'Job' }],
    ["an operator's", { kind: 'Cluster' }],
    ['one with no owner', { kind: null }],
    ['with replacePods: false', { more: 'replacePods: false' }],
    ['one that has been Running', {}, { phase: 'Running' }],
    ['one whose app has run', {}, { containerStatuses: statuses({ app: [waitsFor('x'), ended(0, 1)] }) }],
  ]) {
    it(`stays, and only its successors get less: ${title}`, async (t) => {
      const w = await setUp(t, options);
      await w.stick(await w.ask(), status);
      assert.deepEqual([w.all('pods').length, await w.next()], [1, 'no-hook']);
    });
  }

  it('stays if it was injected offline, even with the note of another pod', async (t) => {
    const w = await setUp(t);
    const object = patched(w.fresh(), planInjection(w.fresh(), { shim: { image: 'shim:1' } }).patch);
    object.metadata.annotations = (await w.ask()).metadata.annotations;
    object.metadata.ownerReferences[0].uid = 'another';
    await w.stick(await w.ask({ object }));
    assert.deepEqual([w.all('pods').length, w.steps()], [1, []]);
    assert.equal(await w.metric('lease_handoff_pods_stuck_on_shim'), 2);
  });

  it('stays while the step down cannot be stored, since its replacement would be the same', async (t) => {
    const refuse = (verb, resource) => {
      if (verb === 'create' && resource === 'stepdowns') throw new ApiError(403, 'no');
    };
    const w = await setUp(t, { refuse });
    await w.stick(await w.ask());
    await w.step(30);
    assert.equal(w.all('pods').length, 1);
  });

  it('that starts after all gives its template the hook back', async (t) => {
    const w = await setUp(t, { kind: 'Job' });
    const pod = await w.stick(await w.ask());
    const initContainerStatuses = statuses({ [SHIM]: [ended(0, 1, { exitCode: 0 })] });
    await w.store(pod, { initContainerStatuses, containerStatuses: statuses({ app: [running(1)] }) });
    assert.deepEqual([w.steps(), await w.next()], [[], 'init-container']);
  });

  it('has a StepDown for as long as its template has pods, and ten minutes more', async (t) => {
    const w = await setUp(t);
    await w.stick(await w.ask());
    const pod = await w.store(await w.ask());
    await w.pass(4000);
    w.put('pods', pod, 'DELETED');
    await w.pass(590);
    assert.deepEqual(w.steps(), ['no-hook']);
    await w.pass(80);
    assert.deepEqual(w.steps(), []);
    assert.equal(await w.metric('lease_handoff_injection_suspended'), 0);
  });
});

describe('a refused pod', () => {
  for (const [kind, pause] of [
    ['StatefulSet', 0.01],
    ['Job', 1],
  ]) {
    it(`of a ${kind} goes down both steps in time, though the replicas take turns`, async (t) => {
      const w = await setUp(t, { kind, shim: 'delivery: image-volume' });
      const { seconds } = await w.create(unhooked, pause, true);
      assert.ok(seconds <= 21, `${seconds} s`);
      assert.deepEqual(w.steps(), ['no-hook']);
    });
  }

  it('keeps the hook if only the image volume is refused', async (t) => {
    const w = await setUp(t, { shim: 'delivery: image-volume' });
    await w.create((pod) => stepOf(pod) !== 'image-volume');
    assert.deepEqual(
      [w.steps(), await w.next({ replica: w.replicas[1] })],
      [['init-container'], 'init-container'],
    );
  });

  it('is tried with the hook again after an hour', async (t) => {
    const w = await setUp(t);
    await w.create(unhooked);
    await w.pass(3500);
    assert.equal(await w.next(), 'no-hook');
    await w.pass(200);
    assert.deepEqual([w.steps(), await w.next()], [[], 'init-container']);
  });

  it('is admitted at last by a policy that refuses even the note', async (t) => {
    const w = await setUp(t);
    const { seconds } = await w.create((pod) => !pod.metadata.annotations);
    assert.ok(seconds < 6);
  });

  it('stores nothing if it was refused without the hook too', async (t) => {
    const w = await setUp(t);
    await w.create((_, seconds) => seconds > 30);
    assert.deepEqual([w.steps(), stepOf(await w.ask())], [[], 'init-container']);
  });

  it("has the hook once a ReplicaSet's quota has room", async (t) => {
    const w = await setUp(t, { kind: 'ReplicaSet' });
    w.fails('pods "web-1" is forbidden: exceeded quota: q, requested: pods=1');
    const { pod } = await w.create((_, seconds) => seconds > 30);
    assert.equal(stepOf(pod), 'init-container');
  });

  it("has the hook if it waited for its predecessor's share of a quota, and not if the hook is what exceeds it", async (t) => {
    const w = await setUp(t, { kind: 'ReplicaSet' });
    const pod = await w.ask();
    const old = await w.store({ ...pod, metadata: { ...pod.metadata, deletionTimestamp: 'soon' } });
    w.fails('exceeded quota: q');
    const admitted = await w.create((_, seconds) => seconds > 2);
    assert.equal(stepOf(admitted.pod), 'init-container');
    w.put('pods', old, 'DELETED');
    await w.step(60);
    await w.create(unhooked);
    assert.match(w.all('stepdowns')[0].spec.detail, /exceeded quota/);
  });
});

describe('no refusal is seen in', () => {
  const repeat = async (w, each) => {
    for (let i = 0; i < 5; i++) {
      assert.equal(stepOf(await each()), 'init-container');
      await w.step(3);
    }
  };

  it('batches of pods that appear', async (t) => {
    const w = await setUp(t, { kind: 'Job' });
    await repeat(w, async () => {
      const batch = await Promise.all([w.ask(), w.ask(), w.ask({ replica: w.replicas[1] })]);
      for (const pod of batch) await w.store(pod);
      return batch[2];
    });
  });

  it('dry runs and reinvocations', async (t) => {
    const w = await setUp(t);
    await repeat(w, () => w.ask({ dryRun: true }));
    const object = await w.ask({ dryRun: true });
    await repeat(w, () => w.ask({ object }));
    assert.equal(stepOf(await w.ask()), 'init-container');
  });

  it('requests in the name of a ReplicaSet that reports no failure', async (t) => {
    const w = await setUp(t, { kind: 'ReplicaSet' });
    w.fails(undefined);
    await repeat(w, () => w.ask());
  });

  it('a watch that was slow', async (t) => {
    const w = await setUp(t);
    const first = await w.ask();
    await w.step(3);
    const second = await w.ask();
    assert.ok(unhooked(second));
    for (const pod of [first, second]) await w.store(pod);
    assert.deepEqual([w.steps(), await w.next()], [[], 'init-container']);
  });
});

it('requests alone lead to no write, and a second call leaves a pod without the hook as it is', async (t) => {
  const w = await setUp(t);
  await w.store(await w.ask());
  const before = w.calls.length;
  await w.ask();
  await w.step(3);
  const object = await w.ask();
  assert.ok(unhooked(object));
  assert.deepEqual(await w.ask({ object, replica: w.replicas[1] }), object);
  await w.step(10);
  assert.deepEqual(w.calls.slice(before), []);
});
