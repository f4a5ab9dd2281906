import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { callPod, deletePod, labTest, signalContainer, until } from '../lab/index.ts';

describe('without the label', { concurrency: true }, () => {
  labTest('a deleted leader keeps its lock until it expires', async ({ deploy, history }) => {
    const web = await deploy({ timings: [8, 6, 1], drain: 1 });
    const { leader } = await web.settled();
    await deletePod(leader);
    await web.successor(leader);
    await web.gone(leader);

    assert.deepEqual(history.releases(), []);
    assert.equal(history.logged(leader, 'sigterm').length, 1);
    await history.assertOneWriter();
  });

  labTest('a static pod is restarted', async ({ deploy, history }) => {
    const web = await deploy({ kind: 'static', drain: 0, flags: { identity: '{pod}' } });
    const { leader } = await web.settled();
    await callPod(leader, '/healthz');
    await signalContainer(leader, 'KILL', { program: 'elector' });
    await until('a restart', () => history.logged(leader, 'leading').length === 2);
  });
});
