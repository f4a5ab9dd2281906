/** Endings after which the lock must stay as it is. Each test waits for the Event that tells of the decision. */
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import {
  assertLeftAlone,
  assertNotReleased,
  assertReleasedAfterExit,
  assertReleasedBeforeSigterm,
  busyboxImage,
  callPod,
  deletePod,
  labTest,
  reported,
  reportOfExit,
  secretTokenVolume,
  sleep,
  stampOf,
  TOKEN_FOLDER,
  until,
} from '../lab/index.ts';

const mode = 'after-exit';
const flags = { 'write-every': '500ms' };
const crash = (pod) => callPod(pod, '/exit?code=1');

describe('not released', { concurrency: true }, () => {
  labTest('after a forced delete, since the process may live', async ({ deploy, history }) => {
    const { leader } = await (await deploy({ mode, drain: 600, flags })).settled();
    await deletePod(leader, { gracePeriodSeconds: 0 });
    await reported(history, 'no-termination');
    await assertNotReleased(history);
  });

  labTest('with on-crash: keep', async ({ deploy, history }) => {
    const web = await deploy({ kind: 'Pod', mode, annotations: { 'on-crash': 'keep' }, flags });
    const { leader } = await web.settled();
    await crash(leader);
    await reported(history, 'on-crash-keep');
    await assertNotReleased(history);
  });

  labTest('while a restarted container resumes under the same holder string', async ({ deploy, history }) => {
    const web = await deploy({
      kind: 'StatefulSet',
      replicas: 1,
      mode,
      timings: [137, 107, 5],
      flags: { ...flags, identity: '{pod}' },
    });
    const { leader } = await web.settled();
    const terms = () => new Set(history.writes().map(({ term }) => term)).size;
    await crash(leader);
    await until('the next run to lead', () => terms() === 2);
    // The kubelet restarts at once the first time. Only a starved one takes long enough for a release.
    const report = await until('the status that shows the crash', () => reportOfExit(history, leader));
    for (const early of history.releases())
      assert.ok(early.at - report.at > 1000, 'It was given no time to resume');

    // The second time it backs off for 10 s, and a standby should not wait for that.
    const before = history.releases().length;
    await web.leader();
    // Not within the second of a renewal, which the next run could have made.
    const seen = history.changes('leases').length;
    await until('a renewal', () => history.changes('leases').length > seen);
    await sleep(1000);
    await crash(leader);
    await until('a release during the back-off', () => history.releases().length > before);
    await history.assertOneWriter();
  });

  /** With a Secret's token the stamp names no pod, so the rules by name decide. */
  async function deployUnderHostname({ deploy, namespace }, options) {
    const unbound = await secretTokenVolume(namespace);
    const patch = ({ spec }) => {
      Object.assign(spec, { hostname: 'shared', volumes: [unbound] });
      spec.containers[0].volumeMounts = [{ name: unbound.name, mountPath: TOKEN_FOLDER }];
    };
    return deploy({ name: 'old', mode, drain: 0, flags, patch, ...options });
  }

  labTest('while a pod with the same hostname could be the holder', async (scene) => {
    const web = await deployUnderHostname(scene, { annotations: { locks: 'lock' }, drain: 2 });
    await web.ready();
    await deletePod(await web.leader());
    assert.match((await reported(scene.history, 'rival-pod')).message, /\/old-/);
    await assertNotReleased(scene.history);
  });

  labTest("of an unlabelled pod that has this one's name as its hostname", async ({ deploy, history }) => {
    const web = await deploy({ kind: 'Pod', mode: 'pre-stop', locks: ['own'], drain: 1, flags });
    const { leader } = await web.settled();
    const { name } = leader.metadata;
    const patch = ({ spec }) => Object.assign(spec, { hostname: name });
    const identity = `${name}_{uuid}`;
    const twin = await deploy({ name: 'twin', kind: 'Pod', drain: 0, flags: { ...flags, identity }, patch });
    const { uid } = (await twin.leader()).metadata;
    await until("the twin's stamp", () => stampOf(history.lease()).startsWith(uid));
    await until('the Leader to list one lock', () => history.leaderRecord(leader).spec.locks.length === 1);

    await deletePod(leader);
    await assertReleasedBeforeSigterm(history, leader, 'own');
    await web.gone(leader);
    await assertLeftAlone(history);
  });

  labTest('under a hostname that pods can share, unless the lock is named', async (scene) => {
    const web = await deployUnderHostname(scene, { kind: 'Pod' });
    const leader = await web.leader();
    await web.established();
    await deletePod(leader);
    await reported(scene.history, 'shared-name');
    await assertNotReleased(scene.history);
  });

  labTest('but released once no other pod has that hostname', async (scene) => {
    const web = await deployUnderHostname(scene, { kind: 'Pod', annotations: { locks: 'lock' } });
    const { leader } = await web.settled();
    await deletePod(leader);
    await assertReleasedAfterExit(scene.history, leader);
  });

  async function crashBesideSidecar({ deploy, history }, options, name = 'sidecar') {
    const sidecar = { name, image: await busyboxImage(), imagePullPolicy: 'Never' };
    const patch = (pod) => void pod.spec.containers.push({ ...sidecar, command: ['sleep', '600'] });
    const { leader } = await (await deploy({ kind: 'Pod', mode, flags, patch, ...options })).settled();
    await until('its retry period to show', () => history.changes('leases').length > 5);
    await crash(leader);
    return leader;
  }

  labTest('while another container runs, even if one is named', async (scene) => {
    // The refusal is reported after half a lease with no renewal.
    await crashBesideSidecar(scene, { annotations: { container: 'app' }, timings: [30, 20, 1] });
    await until('a refusal that names the sidecar', () =>
      scene.history
        .events('LockNotReleased')
        .some(({ message }) => message.endsWith('(sidecar) [container-running]')),
    );
    await assertNotReleased(scene.history);
  });

  labTest('but released beside a well-known proxy, with no setting', async (scene) => {
    const leader = await crashBesideSidecar(scene, { mode: 'enabled' }, 'kube-rbac-proxy');
    await assertReleasedAfterExit(scene.history, leader, { heldMs: 3000 });
    await scene.history.assertOneWriter();
  });

  labTest('but released if the container and its locks are named', async (scene) => {
    const leader = await crashBesideSidecar(scene, { annotations: { container: 'app', locks: 'lock' } });
    await assertReleasedAfterExit(scene.history, leader);
    await scene.history.assertOneWriter();
  });
});
