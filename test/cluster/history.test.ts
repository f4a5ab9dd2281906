/** What the two replicas record of real endings. */
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { readHistory } from '../../src/observe/rules/record.ts';
import { assertGapFromLastRenewal } from '../lab/endings.ts';
import { api, deletePod, kubectl, labTest, product, reported, signalContainer, until } from '../lab/index.ts';

/** Waits for the namespace's one ending to be complete. */
async function recorded({ namespace }) {
  const history = await until('the ending', async () => {
    const all = (await api.list('/apis/lease-handoff.io/v1alpha1/handoverhistories')).map(readHistory);
    const own = all.find(({ workload }) => workload.namespace === namespace);
    return own?.endings.some((e) => e.cause === 'crashed' || e.drainSeconds !== undefined) && own;
  });
  assert.deepEqual(history.workload, { namespace, kind: 'Deployment', name: 'web' });
  assert.deepEqual([history.endings.length, history.totals.handovers], [1, 1]);
  return history.endings[0];
}

describe('the history has', { concurrency: true }, () => {
  labTest('one handover for a pod with two locks, as the Event and the metrics do', async (scene) => {
    const { deploy, history, namespace } = scene;
    const web = await deploy({ mode: 'pre-stop', replicas: 1, locks: ['lock', 'second'], drain: 3 });
    const { leader } = await web.settled();
    await web.recorded(leader, 2);
    await web.stamped(leader);
    await deletePod(leader);
    const next = await web.successor(leader);

    const ending = await recorded(scene);
    const [pod, successor] = [leader, next].map(({ metadata }) => metadata.name);
    assert.partialDeepStrictEqual(ending, {
      pod,
      successor,
      mode: 'pre-stop',
      cause: 'deleted',
      freedBy: 'hook',
    });
    assert.ok(ending.drainSeconds >= 2, `It drained for ${ending.drainSeconds} s`);
    // The lease lasts 137 s from a renewal that came a little before the release.
    const both = ending.savedSeconds + ending.leaderlessSeconds;
    assert.ok(both > 120 && both < 138, JSON.stringify(ending));

    const { message } = await reported(history, 'taken-over', 'Pod');
    assert.ok(
      message.includes(`(${successor}, after ${ending.leaderlessSeconds} s without a leader; about `),
    );
    const metrics = await until('the count', async () => {
      const all = await product.metrics();
      return all.sum('lease_handoff_workload_handovers_total', { workload_namespace: namespace }) > 0 && all;
    });
    const sum = (name) =>
      metrics.sum(`lease_handoff_workload_${name}_total`, { workload_namespace: namespace });
    assert.deepEqual([sum('handovers'), sum('saved_seconds')], [1, ending.savedSeconds]);
    assert.match(
      await kubectl(['get', 'handoverhistories']),
      new RegExp(`${namespace} +Deployment +web +1 `),
    );
  });

  labTest('no saving for an observed app that releases by itself', async (scene) => {
    const web = await scene.deploy({ mode: 'observe', drain: 1, flags: { 'release-on-cancel': true } });
    await deletePod((await web.settled()).leader);
    assert.partialDeepStrictEqual(await recorded(scene), {
      mode: 'observe',
      freedBy: 'app',
      savedSeconds: 0,
    });
  });

  labTest('the successor of an offer', async (scene) => {
    const web = await scene.deploy({ mode: 'pre-stop', replicas: 1, annotations: { wait: '2m' }, drain: 1 });
    const { leader } = await web.settled();
    await deletePod(leader);
    const successor = (await web.successor(leader)).metadata.name;
    assert.partialDeepStrictEqual(await recorded(scene), { freedBy: 'offer', successor });
  });

  labTest('a takeover by expiry from a pod that hangs', async ({ defer, deploy, history }) => {
    const web = await deploy({ mode: 'after-exit', drain: 0, timings: [6, 4, 1] });
    const { leader, standbys } = await web.settled();
    const { holderIdentity } = history.lease().spec;
    defer(() => signalContainer(leader, 'CONT'));
    await signalContainer(leader, 'STOP');
    assert.partialDeepStrictEqual(await assertGapFromLastRenewal(history, web, holderIdentity), {
      cause: 'lapsed',
      freedBy: 'expiry',
      successor: standbys[0].metadata.name,
    });
  });

  labTest('a crash, with no drain', async (scene) => {
    const web = await scene.deploy({ mode: 'after-exit', replicas: 1 });
    await signalContainer((await web.settled()).leader, 'KILL');
    const ending = await recorded(scene);
    assert.partialDeepStrictEqual(ending, {
      cause: 'crashed',
      freedBy: 'controller',
    });
    assert.equal(ending.drainSeconds, undefined);
  });
});
