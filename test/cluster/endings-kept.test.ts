/** Endings after which the lock must stay as it is. Each test waits for the Event that tells of the decision. */
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import {
  assertNotReleased,
  assertReleasedAfterExit,
  busyboxImage,
  callPod,
  deletePod,
  labTest,
  reported,
  reportOfExit,
  sleep,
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

  labTest('while a pod with the same hostname could be the holder', async ({ deploy, history }) => {
    const patch = (pod) => void (pod.spec.hostname = 'shared');
    const web = await deploy({ mode, annotations: { locks: 'lock' }, drain: 2, flags, patch });
    await web.ready();
    await deletePod(await web.leader());
    assert.match((await reported(history, 'rival-pod')).message, /\/web-/);
    await assertNotReleased(history);
  });

  labTest(
    "before SIGTERM, while an unlabelled pod has this one's name as its hostname",
    async ({ deploy, history }) => {
      const web = await deploy({ kind: 'Pod', mode: 'pre-stop', locks: ['own'], drain: 1, flags });
      const [pod] = await web.ready();
      const { name } = pod.metadata;
      const patch = ({ spec }) => Object.assign(spec, { hostname: name, serviceAccountName: 'web' });
      await deploy({
        name: 'twin',
        kind: 'Pod',
        drain: 0,
        flags: { ...flags, identity: `${name}_{uuid}` },
        patch,
      });
      await web.recorded(pod, 2);

      await deletePod(pod);
      assert.match((await reported(history, 'rival-pod')).message, /\/twin/);
      await web.gone(pod);
      await history.catchUp('leases');
      assert.equal(history.fenced(pod), undefined);
      assert.match(history.lease().spec.holderIdentity, new RegExp(`^${name}_`));
      assert.deepEqual(history.releases('lock'), []);
    },
  );

  labTest('under a hostname that pods can share, unless the lock is named', async ({ deploy, history }) => {
    const patch = (pod) => void (pod.spec.hostname = 'unnamed');
    const web = await deploy({ kind: 'Pod', mode, drain: 0, flags, patch });
    const leader = await web.leader();
    await web.established();
    await deletePod(leader);
    await reported(history, 'shared-name');
    await assertNotReleased(history);
  });

  labTest('but released once no other pod has that hostname', async ({ deploy, history }) => {
    const patch = (pod) => void (pod.spec.hostname = 'shared');
    const web = await deploy({ kind: 'Pod', mode, annotations: { locks: 'lock' }, drain: 0, flags, patch });
    const { leader } = await web.settled();
    await deletePod(leader);
    await assertReleasedAfterExit(history, leader);
  });

  async function crashBesideSidecar({ deploy }, options) {
    const sidecar = { name: 'sidecar', image: await busyboxImage(), imagePullPolicy: 'Never' };
    const patch = (pod) => void pod.spec.containers.push({ ...sidecar, command: ['sleep', '600'] });
    const { leader } = await (await deploy({ kind: 'Pod', mode, flags, patch, ...options })).settled();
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

  labTest('but released if the container and its locks are named', async (scene) => {
    const leader = await crashBesideSidecar(scene, { annotations: { container: 'app', locks: 'lock' } });
    await assertReleasedAfterExit(scene.history, leader);
    await scene.history.assertOneWriter();
  });
});
