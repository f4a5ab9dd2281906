import assert from 'node:assert/strict';
import { before, describe } from 'node:test';
import { appImage } from '../apps/images.ts';
import { labTest } from '../lab/index.ts';
import {
  handOverAfterExit,
  handOverBeforeStop,
  handOverWithOtherWrite,
  LIBRARIES,
  type Library,
  TIMINGS,
} from './libraries.ts';
import { ANY_LOCK_RULES, deployPair, stop } from './pair.ts';
import { assertReleasedAfterExit, exitReport, LockTimeline, measure, nextPoll, SLACK } from './timeline.ts';

before(() => Promise.all(Object.values(LIBRARIES).map((library) => library.image())));

describe('release before SIGTERM', { concurrency: true }, () => {
  for (const [name, library] of Object.entries(LIBRARIES)) {
    labTest(`${name}: pre-stop`, (scene, t) => handOverBeforeStop(library, scene, t));
  }
});

describe('release after the exit', { concurrency: 4 }, () => {
  for (const [name, library] of Object.entries<Library>(LIBRARIES)) {
    labTest(`${name}: after-exit`, (scene, t) => handOverAfterExit(library, scene, t));
    if (library.releases) continue;
    labTest(`${name}: the other release write`, (scene, t) => handOverWithOtherWrite(library, scene, t));
  }

  for (const mode of ['pre-stop', 'after-exit']) {
    const title = `the Python client's ConfigMap lock: ${mode} frees it after the exit`;
    labTest(title, { namespace: `python-configmap-${mode}` }, async (scene, t) => {
      const { history } = scene;
      const { leader, next } = await deployPair(scene, {
        mode,
        image: await appImage('python'),
        flags: { 'lock-kind': 'ConfigMap' },
        rules: ANY_LOCK_RULES,
        timings: TIMINGS,
        drain: 2,
      });
      const lock = new LockTimeline(history, 'ConfigMap');
      await lock.renewed(2);

      await stop(leader);
      const release = await assertReleasedAfterExit(t, await exitReport(history, leader), lock);
      // Its duration is a string and its times have no zone. They must pass through as they are.
      const { holderIdentity, ...rest } = lock.lastRenewal().record;
      assert.equal(holderIdentity, 'old');
      assert.deepEqual(release.record, rest);
      measure(t, 'release to new holder', [release, await lock.takenOver()], {
        atMost: nextPoll(TIMINGS) + SLACK,
      });
      await next.leader();
      await history.assertOneWriter();
      assert.equal(history.fenced(leader), undefined);
    });
  }
});
