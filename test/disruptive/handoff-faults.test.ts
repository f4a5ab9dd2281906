import assert from 'node:assert/strict';
import { assertGapFromLastRenewal } from '../lab/endings.ts';
import {
  api,
  assertReleasedBeforeSigterm,
  BACKUP_POLICY,
  cluster,
  deleteByForce,
  deletePod,
  deployUnawareLeader,
  FENCE_POLICY,
  labTest,
  LEAVING,
  marksOn,
  path,
  PRODUCT,
  product,
  sleep,
  until,
} from '../lab/index.ts';

const POLICY = path('validatingadmissionpolicies', '', FENCE_POLICY);
const BINDING = path('validatingadmissionpolicybindings', '', FENCE_POLICY);
const BACKUP = path('validatingadmissionpolicies', '', BACKUP_POLICY);
const FENCE = path('fences', '', 'default');

const backedUp = ({ metadata }) =>
  until('the backup', async () => {
    const { annotations = {} } = (await api.get(path('namespaces', '', PRODUCT))).metadata;
    return `fenced.lease-handoff.io/${metadata.uid}` in annotations;
  });

/** A leader with a hook of its own, whose end tells when the shim's time began. */
async function deployLeader({ deploy }, hookLasts = '0s') {
  const preStop = { httpGet: { path: `/hook?sleep=${hookLasts}`, port: 8080 } };
  const patch = ({ spec }) => (spec.containers[0].lifecycle = { preStop });
  const web = await deploy({ kind: 'Pod', mode: 'pre-stop', drain: 25, patch });
  return (await web.settled()).leader;
}

const sigtermOf = (history, pod) => until('SIGTERM', () => history.logged(pod, 'sigterm')[0]);

async function assertGaveUp(history, leader) {
  const sigterm = await sigtermOf(history, leader);
  await until('the leader to work on', () =>
    history.logged(leader, 'write-accepted').some(({ at }) => at > sigterm.at),
  );
  await until('the mark to go', () => !history.lease().metadata.annotations?.[LEAVING]);
  await history.catchUp('leases');
  assert.deepEqual(history.releases(), []);
  const delay = sigterm.at - history.logged(leader, 'hook-done')[0].at;
  assert.ok(delay <= 2000, `SIGTERM was ${delay} ms late`);
}

/** Changes a policy or a binding until the test ends. */
async function damage({ defer }, url, change) {
  const { apiVersion, kind, metadata, spec } = await api.get(url);
  const { name, labels, annotations } = metadata;
  defer(async () => {
    if (await api.find(url)) await api.patch(url, { spec });
    else await api.create({ apiVersion, kind, metadata: { name, labels, annotations }, spec });
    await until('the fence to hold again', product.fenceHolds);
  });
  await change(url);
}

/** The same, for a change after which the Fence's own policy refuses no write. */
async function breakFence(scene, url, change) {
  await damage(scene, url, change);
  await until('the fence to let writes through', async () => !(await product.fenceHolds()));
}

labTest('with no replica running', async (scene, t) => {
  const { defer, deploy, history } = scene;
  const leader = await deployLeader(scene);
  const gone = { metadata: { uid: crypto.randomUUID() } };
  const entry = { namespace: scene.namespace, name: 'gone', locks: [`${scene.namespace}/lost=gone`] };
  await api.patch(FENCE, { pods: { [gone.metadata.uid]: entry } });
  await backedUp(gone);
  defer(() => product.scale(2));
  await product.scale(0);

  await deletePod(leader);
  await assertGaveUp(history, leader);
  await t.test('the shim asks for a fence, releases nothing, and is at most 2 s late', () => {
    assert.notDeepEqual(marksOn(history), []);
  });

  const late = await deploy({ name: 'late', kind: 'Pod', mode: 'pre-stop', locks: ['other'] });
  const pod = await late.leader();
  await t.test('a labelled pod is admitted unchanged, and runs', () => {
    assert.equal(pod.spec.initContainers, undefined);
    assert.equal(pod.spec.containers[0].lifecycle, undefined);
  });

  await t.test('a Fence that is deleted meanwhile comes back from its backup alone', async () => {
    await deleteByForce(FENCE);
    await product.scale(2);
    assert.deepEqual((await api.get(FENCE)).pods[gone.metadata.uid], entry);
  });
});

labTest('with the policy missing, the shim releases nothing', async (scene) => {
  const [leader] = await Promise.all([deployLeader(scene), breakFence(scene, POLICY, deleteByForce)]);
  await deletePod(leader);
  await assertGaveUp(scene.history, leader);
});

labTest('with a policy that is being deleted, nobody is fenced', async (scene) => {
  const terminate = async (url) => {
    scene.defer(() => deleteByForce(url));
    await api.patch(url, { metadata: { finalizers: ['lab.test/kept'] } });
    await api.delete(url);
  };
  const [leader] = await Promise.all([deployLeader(scene), damage(scene, POLICY, terminate)]);
  await deletePod(leader);
  await assertGaveUp(scene.history, leader);
  assert.equal(scene.history.fenced(leader), undefined);
});

labTest('with a policy that only warns, the shim releases nothing', async (scene) => {
  const warn = (url) => api.patch(url, { spec: { validationActions: ['Warn', 'Audit'] } });
  const [leader] = await Promise.all([deployLeader(scene), breakFence(scene, BINDING, warn)]);
  await deletePod(leader);
  await assertGaveUp(scene.history, leader);
});

labTest('with an API server that does not answer, the shim releases nothing', async (scene, t) => {
  const { defer, deploy, history } = scene;
  const hasty = await deploy({
    name: 'hasty',
    mode: 'after-exit',
    replicas: 1,
    locks: ['short'],
    timings: [6, 4, 1],
    drain: 0,
  });
  const [leader, before] = await Promise.all([deployLeader(scene, '3s'), hasty.settled()]);
  const { holderIdentity } = history.lease('short').spec;
  await deletePod(leader);
  await until("the app's own hook", () => history.logged(leader, 'hook')[0]);

  defer(() => cluster.signal('apiserver', 'CONT'));
  await cluster.signal('apiserver', 'STOP');
  assert.deepEqual(history.logged(leader, 'hook-done'), [], 'The API server was paused too late');
  await Promise.all([sigtermOf(history, leader), sleep(8000)]);
  await cluster.signal('apiserver', 'CONT');
  await assertGaveUp(history, leader);

  await t.test('a leader that exited meanwhile is recorded, with the whole outage', async () => {
    const ending = await assertGapFromLastRenewal(history, hasty, holderIdentity);
    assert.partialDeepStrictEqual(ending, { cause: 'crashed', successor: before.leader.metadata.name });
    assert.ok(ending.leaderlessSeconds > 8);
  });
});

/** Resolves once a write that began after now has been refused. */
function refusedAgain(history, leader) {
  const before = history.logged(leader, 'write-refused').length;
  return until('more refusals', () => history.logged(leader, 'write-refused').length > before + 2);
}

labTest('a deleted Fence object is restored with its entries, and fences', async (scene) => {
  const { deploy, history } = scene;
  const [{ leader, next }, web] = await Promise.all([
    deployUnawareLeader(scene, { drain: 25 }),
    deploy({ kind: 'Pod', mode: 'pre-stop', locks: ['other'] }),
  ]);
  await deletePod(leader);
  await next.leader();
  await backedUp(leader);
  const old = await api.get(FENCE);
  await deleteByForce(FENCE);

  const restored = await until('a new Fence', () => api.find(FENCE));
  assert.notEqual(restored.metadata.uid, old.metadata.uid);
  assert.deepEqual(restored.pods?.[leader.metadata.uid], old.pods[leader.metadata.uid]);
  await refusedAgain(history, leader);
  await history.assertOneWriter();
  await until('a log line', async () => (await product.logs()).some(({ text }) => text.includes('restored')));

  const { leader: second } = await web.settled();
  await deletePod(second);
  await assertReleasedBeforeSigterm(history, second, 'other');
});

// A restarted API server skips the policy only if it loses a race, so the test unbinds the policy instead.
labTest('while the API server skips the policy, the backup stops a released leader', async (scene) => {
  const { history } = scene;
  const { leader, next } = await deployUnawareLeader(scene, { drain: 25 });
  await deletePod(leader);
  await assertReleasedBeforeSigterm(history, leader);
  await next.leader();

  await breakFence(scene, BINDING, deleteByForce);
  const since = Date.now();
  await until('the backup to refuse a write', () =>
    history
      .logged(leader, 'write-refused')
      .some(({ at, text }) => at > since && text.includes(BACKUP_POLICY)),
  );
  await history.assertOneWriter();

  const headers = {
    'content-type': 'application/merge-patch+json',
    'impersonate-user': `system:serviceaccount:${scene.namespace}:${leader.spec.serviceAccountName}`,
    'impersonate-extra-authentication.kubernetes.io%2fpod-uid': leader.metadata.uid,
  };
  const blank = api.call('PATCH', path('leases', scene.namespace, 'lock'), {
    headers,
    body: { spec: { holderIdentity: '' } },
  });
  await assert.rejects(blank, new RegExp(`'${BACKUP_POLICY}'.*ValidatingAdmissionPolicy '${FENCE_POLICY}'`));
});

// The control. A policy that refuses only dry runs fakes the proof and stops no write.
labTest('with the fence and its proof taken out, the check finds two writers', async (scene) => {
  const fake = (url) =>
    api.patch(url, { spec: { validations: [{ expression: '!request.dryRun', reason: 'Forbidden' }] } });
  await damage(scene, BACKUP, deleteByForce);
  await until(
    'both replicas to miss the backup',
    async () => (await product.metrics()).sum('lease_handoff_fence_backup_in_place') === 0,
  );
  const [{ leader, next }] = await Promise.all([deployUnawareLeader(scene), breakFence(scene, POLICY, fake)]);
  await deletePod(leader);

  await assertReleasedBeforeSigterm(scene.history, leader);
  const successor = await next.leader();
  const first = scene.history.writes().find(({ pod }) => pod === successor.metadata.name);
  await until('the old leader to write on', () =>
    scene.history
      .logged(leader, 'write-accepted')
      .some(({ fields }) => Number(fields.revision) > first.revision),
  );
  await assert.rejects(scene.history.assertOneWriter(), /Two writers of lock: old wrote .* after next began/);
});
