/** Whose lock it is. test/electors/ownership.test.ts has the variants of these cases. */
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { assertHandsOverOnCrash, assertHandsOverOnDelete } from '../lab/holder-forms.ts';
import { reported } from '../lab/after-exit.ts';
import { assertHandedOverByOffer, assertNeverOffered } from '../lab/offer.ts';
import {
  api,
  assertReleasedAfterExit,
  busyboxImage,
  callPod,
  deletePod,
  electorArgs,
  kubectl,
  labTest,
  LEAVING,
  marksOn,
  NODE_NAME,
  path,
  stampOf,
  until,
} from '../lab/index.ts';
import {
  afterRenewal,
  assertLeftAlone,
  assertWaitsForExit,
  databaseInstance,
  heartbeat,
  namesake,
  secretToken,
  secretTokenVolume,
  silentResumer,
  twoElectors,
} from '../lab/mistaken-holders.ts';

const WATCHED = 'lease-handoff.io/watched';
const STAMP = 'lease-handoff.io/holder';
const now = () => new Date().toISOString().replace('Z', '000Z');

describe('a name that misleads', { concurrency: true }, () => {
  labTest('a silent resumer keeps its lock, whatever its field manager', silentResumer);
  labTest("an elector with a Secret's token is freed only after exit", secretToken);
  labTest("a standby's end does not free its namesake's lock", (scene) => namesake(scene));
  labTest("one container's crash does not free its sibling's Lease", (scene) => twoElectors(scene));
  labTest('a heartbeat is never written', heartbeat);

  labTest('a database instance is freed only after exit', async (scene) => {
    assert.equal(await databaseInstance(scene), 'signals-stop');
  });

  labTest('one container with both tokens is freed only after exit', async (scene) => {
    const volume = await secretTokenVolume(scene.namespace);
    const patch = ({ spec }) => {
      spec.volumes = [volume];
      spec.containers[0].volumeMounts = [{ name: volume.name, mountPath: '/unbound' }];
    };
    const flags = { 'token-file': '/unbound/token' };
    assert.equal(await assertWaitsForExit(scene, { patch, flags }), 'not-a-pod');
  });
});

describe('a leader that is more than its lock shows', { concurrency: true }, () => {
  const env = { AWS_ROLE_ARN: 'arn:aws:iam::123456789012:role/example' };

  labTest('with outside credentials it waits, and is handed over after exit', async ({ deploy, history }) => {
    const web = await deploy({ mode: 'pre-stop', annotations: { wait: '60s' }, env, drain: 2 });
    const { leader } = await web.settled();
    assert.equal((await reported(history, 'outside-credentials', 'Pod')).reason, 'FenceIncomplete');
    await deletePod(leader);
    await assertHandedOverByOffer(history, web, leader);
    assert.equal(history.fenced(leader), undefined);
  });

  labTest("an elector sidecar's crash frees nothing while its worker runs", async ({ deploy, history }) => {
    const worker = { name: 'worker', image: await busyboxImage(), imagePullPolicy: 'Never' };
    const patch = ({ spec }) => {
      spec.restartPolicy = 'Never';
      spec.containers.push(worker);
    };
    const web = await deploy({ kind: 'Pod', mode: 'after-exit', timings: [8, 6, 1], patch });
    await callPod((await web.settled()).leader, '/exit?code=1');
    const { message } = await reported(history, 'container-running');
    assert.match(message, /act as leader.*the only one that does.*Never name an elector sidecar/);
    await history.catchUp('leases');
    assert.deepEqual(history.releases(), []);
  });

  for (const options of [{ mode: 'after-exit' }, { mode: 'pre-stop', annotations: { wait: '60s' } }]) {
    labTest(`${options.mode}: a fixed UUID is left for the replacement`, async ({ deploy, history }) => {
      const flags = { identity: crypto.randomUUID() };
      const patch = (_pod, { spec }) => void (spec.strategy = { type: 'Recreate' });
      const web = await deploy({ ...options, replicas: 1, drain: 0, flags, patch });
      const { leader } = await web.settled();
      await until('the verdict', () => history.leaderRecord(leader).spec.reason === 'fixed-holder');
      await (await deploy({ name: 'rival', kind: 'Pod', drain: 0 })).ready();
      await web.restart();
      await web.successor(leader);
      await assertNeverOffered(history);
      assert.deepEqual(history.releases(), []);
      await history.assertOneWriter();
    });
  }
});

describe('the stamp', { concurrency: true }, () => {
  labTest('a bare UUID hands over on a delete', (scene) =>
    assertHandsOverOnDelete(scene, { identity: '{uuid}' }),
  );
  labTest('a bare UUID hands over on a crash', (scene) =>
    assertHandsOverOnCrash(scene, { identity: '{uuid}' }),
  );
  labTest("the node's name hands over on a delete", (scene) =>
    assertHandsOverOnDelete(scene, { identity: '{hostname}', hostNetwork: true, kind: 'Pod' }),
  );

  // The webhook sets the label to "true" in each renewal that it sees, so another value shows that it saw none.
  labTest('a steady renewal never reaches the webhook', async ({ deploy, history, namespace }) => {
    const { leader } = await (await deploy({ kind: 'Pod', mode: 'pre-stop', drain: 0 })).settled();
    const url = path('leases', namespace, 'lock');
    await api.patch(url, { metadata: { labels: { [WATCHED]: 'unseen' } } });
    await until('the new label', () => history.lease().metadata.labels[WATCHED] === 'unseen');
    await afterRenewal(history);
    await afterRenewal(history);
    assert.equal(history.lease().metadata.labels[WATCHED], 'unseen');
    assert.ok(stampOf(history.lease()).startsWith(leader.metadata.uid));

    const renewal = { metadata: { labels: { [WATCHED]: 'unseen' } }, spec: { renewTime: now() } };
    const labelAfter = async (lease) =>
      (await api.patch(`${lease}?dryRun=All`, renewal)).metadata.labels[WATCHED];
    await until("another caller's renewal to be seen", async () => (await labelAfter(url)) === 'true');
    assert.equal(await labelAfter(path('leases', 'kube-node-lease', NODE_NAME)), 'unseen');

    const [head, row] = (await kubectl(['get', 'leaders', leader.metadata.uid, '-o', 'wide'])).split('\n');
    assert.match(row.slice(head.indexOf('KNOWN BY')), /^stamp /);
  });

  labTest('a writer cannot choose, copy or revive a stamp', async ({ deploy, history, namespace }) => {
    const web = await deploy({ kind: 'Pod', mode: 'pre-stop', drain: 0, flags: { identity: '{uuid}' } });
    const { leader } = await web.settled();
    const { spec, metadata } = history.lease();
    const forged = { labels: metadata.labels, annotations: { [STAMP]: stampOf(history.lease()) } };
    const lease = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', spec };
    const create = (name, more) => api.create({ ...lease, metadata: { namespace, name, ...more } });
    const edit = (name, more) => api.patch(path('leases', namespace, name), { metadata: more });
    // The webhook's selector leaves out the Leases of API servers, which have this label.
    const hidden = (value) => ({ 'apiserver.kubernetes.io/identity': value });
    const ways = {
      copied: (name) => create(name, forged),
      edited: (name) => create(name, { labels: forged.labels }).then(() => edit(name, forged)),
      relabelled: (name) => create(name, { ...forged, labels: {} }).then(() => edit(name, forged)),
      hidden: (name) =>
        create(name, { ...forged, labels: { ...forged.labels, ...hidden('x') } }).then(() =>
          edit(name, { labels: hidden(null) }),
        ),
    };
    for (const [name, forge] of Object.entries(ways)) {
      assert.doesNotMatch(stampOf(await forge(name)), new RegExp(leader.metadata.uid), name);
    }

    const mark = `${leader.metadata.uid}/${new Date(Date.now() + 1500).toISOString()}`;
    await edit('copied', { annotations: { [LEAVING]: mark } });
    await assertLeftAlone(history, 'copied');
    assert.equal(history.fenced(leader), undefined);
    await deletePod(leader);
    await until('its own lock to be freed', () => history.releases()[0]);
    await web.gone(leader);
    await assertLeftAlone(history, 'copied');
    for (const name of Object.keys(ways)) assert.deepEqual(history.releases(name), [], name);
  });
});

describe('locks in an annotation', { concurrency: true }, () => {
  /** `kinds` gives each lock's kind. The first must have a Lease. */
  async function deployPair({ deploy }, kinds, count, flags = {}) {
    const apiGroups = ['', 'coordination.k8s.io'];
    const resources = ['configmaps', 'endpoints', 'leases'];
    const rules = [{ apiGroups, resources, verbs: ['get', 'create', 'update'] }];
    const locks = Object.keys(kinds);
    const args = [
      ...electorArgs({ locks, drain: 1, flags: { 'write-every': '400ms', ...flags } }),
      ...Object.entries(kinds).map((pair) => `--kind=${pair.join('=')}`),
    ];
    const web = await deploy({ kind: 'Pod', mode: 'pre-stop', locks, rules, args });
    const { leader } = await web.settled();
    await web.recorded(leader, count);
    const { spec } = await web.stamped(leader);
    const next = await deploy({ name: 'next', kind: 'Pod', locks, rules, args });
    await next.ready();
    await deletePod(leader);
    for (const lock of locks) await next.leader(lock);
    await web.gone(leader);
    return { leader, spec };
  }

  labTest(
    'Endpoints, alone and with a Lease, are freed after exit',
    { namespace: 'endpoints-lock' },
    async (scene) => {
      const { history, namespace } = scene;
      await api.delete(`/api/v1/namespaces/${namespace}/endpoints`);
      const { leader, spec } = await deployPair(scene, { lock: 'endpointsleases', alone: 'endpoints' }, 3);
      assert.deepEqual([spec.release, spec.reason], ['after-exit', 'endpoints-lock']);
      await assertReleasedAfterExit(history, leader);
      await history.assertOneWriter();
    },
  );

  labTest('a two-part lock that we may not write is left to the app', async (scene) => {
    const { history } = scene;
    const { leader, spec } = await deployPair(scene, { lock: 'endpointsleases' }, 1, {
      'release-on-cancel': true,
    });
    assert.deepEqual([spec.release, spec.reason], ['after-exit', 'half-unreadable']);
    assert.deepEqual([marksOn(history), history.fenced(leader)], [[], undefined]);
    assert.deepEqual(
      history.releases().map(({ by }) => by),
      ['elector'],
    );
    await history.assertOneWriter();
  });

  // As istiod. Each lock lasts longer than the test waits, so a release that the fence refused would fail it.
  const MIXED = { lock: '', older: 'configmaps' };
  const RELEASES = { 'release-on-cancel': true };

  labTest(
    'a pod with a ConfigMap lock that we see is not held up',
    { namespace: 'mixed-locks' },
    async (scene) => {
      const { history } = scene;
      const { leader, spec } = await deployPair(scene, MIXED, 2, RELEASES);
      assert.equal(spec.reason, 'configmap-lock');
      assert.deepEqual([marksOn(history), history.fenced(leader)], [[], undefined]);
      assert.equal(history.releases()[0].by, 'elector');
      await history.assertOneWriter();
    },
  );

  labTest('a fenced pod still frees a ConfigMap lock that we do not see', async (scene) => {
    const { history } = scene;
    const { leader } = await deployPair(scene, MIXED, 1, RELEASES);
    assert.ok(history.fenced(leader));
    assert.equal(history.releases()[0].by, 'lease-handoff-shim');
    await history.assertOneWriter();
  });
});
