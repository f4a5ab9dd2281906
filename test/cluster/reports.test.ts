/** Events, log lines and metrics, with two replicas at work. */
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import {
  api,
  assertNotReleased,
  deletePod,
  electorArgs,
  kubectl,
  labTest,
  pathOf,
  product,
  reported,
  until,
} from '../lab/index.ts';

const handoffs = async (labels) => (await product.metrics()).sum('lease_handoff_handoffs_total', labels);

/** Asserts the outcomes that the replicas log for the namespace's lock. A line can arrive after its Event. */
async function assertLogged(namespace, expected) {
  const outcomes = await until(`the log lines ${expected}`, async () => {
    const seen = (await product.logs())
      .filter(({ fields }) => fields.lock === `${namespace}/lock` && fields.outcome)
      .map(({ fields }) => `${fields.outcome} ${fields.reason}`);
    return seen.length >= expected.length && seen;
  });
  assert.deepEqual(outcomes.sort(), expected);
}

describe('reports', { concurrency: true }, () => {
  labTest(
    'a handoff shows once on the Lease, the pod and in the log',
    async ({ deploy, history, namespace }) => {
      const web = await deploy({ mode: 'pre-stop', drain: 20 });
      const { leader } = await web.settled();
      await deletePod(leader);
      await reported(history, 'fenced', 'Pod');
      for (const object of ['lease/lock', `pod/${leader.metadata.name}`]) {
        const description = await kubectl(['describe', '--namespace', namespace, object]);
        assert.match(description, /Normal +LockReleased .* lease-handoff .*\[fenced\]/);
      }

      await web.gone(leader);
      await reported(history, 'taken-over', 'Pod');
      await history.catchUp('events');
      const ours = history.events().filter(({ source }) => source.component === 'lease-handoff');
      assert.deepEqual(ours.map(({ reason, involvedObject }) => `${reason} ${involvedObject.kind}`).sort(), [
        ...['LockReleased Lease', 'LockReleased Pod'],
        ...['LockTakenOver Lease', 'LockTakenOver Pod'],
      ]);
      await assertLogged(namespace, ['released fenced']);
      const metrics = await product.metrics();
      assert.ok(metrics.sum('lease_handoff_leaderless_seconds_count', { mode: 'pre-stop' }) > 0);
      assert.equal(metrics.sum('lease_handoff_fence_in_place'), 2);
      assert.equal(metrics.sum('lease_handoff_fence_backup_in_place'), 2);
      const others = metrics.samples.filter(({ name }) => !name.startsWith('lease_handoff_workload_'));
      assert.ok(!JSON.stringify(others).includes(namespace), 'An unbounded metric names a workload');
      assert.ok(!JSON.stringify(metrics.samples).includes(leader.metadata.name), 'A label names a pod');
    },
  );

  labTest('observe writes no lock, and counts once what it would have done', async (scene) => {
    const { deploy, history, namespace } = scene;
    const labels = { mode: 'observe', outcome: 'would-release' };
    const before = await handoffs(labels);
    const web = await deploy({ kind: 'Pod', mode: 'observe', drain: 0 });
    const { leader } = await web.settled();
    assert.equal(history.leaderRecord(leader).spec.release, 'never');
    assert.equal(leader.spec.initContainers, undefined);
    await deletePod(leader);
    assert.equal((await reported(history, 'exited', 'Pod')).reason, 'LockWouldBeReleased');
    await until('its Leader to go', () => !history.leaderRecord(leader));

    await assertNotReleased(history);
    assert.equal((await handoffs(labels)) - before, 1);
    await assertLogged(namespace, ['would-release exited']);
  });

  labTest(
    'a free lock that the next pod does not take is a stall',
    async ({ deploy, history, namespace }) => {
      const web = await deploy({ mode: 'after-exit', replicas: 1, drain: 0, timings: [15, 10, 2] });
      await web.settled();
      const value = electorArgs({ locks: [], flags: { 'write-every': '1h' } });
      const args = [{ op: 'replace', path: '/spec/template/spec/containers/0/args', value }];
      await api.patch(pathOf(web.manifest), args);
      const release = await until('the release', () => history.releases()[0]);

      const event = await reported(history, 'stalled', 'Pod');
      assert.equal(event.reason, 'HandoffStalled');
      assert.equal(event.involvedObject.name, web.pods()[0].metadata.name);
      assert.ok(Date.now() - release.at > 50_000, 'The stall was reported early');
      assert.ok((await handoffs({ outcome: 'stalled' })) > 0);
      const labels = { workload_namespace: namespace, workload: 'web' };
      assert.ok((await product.metrics()).sum('lease_handoff_workload_leaderless_locks', labels) > 0);
      await assertLogged(namespace, ['released exited', 'stalled stalled']);
    },
  );

  labTest('an account that may impersonate earns a warning', async ({ deploy, history }) => {
    const rules = [
      { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['get', 'create', 'update'] },
      { apiGroups: [''], resources: ['serviceaccounts'], verbs: ['impersonate'] },
    ];
    await deploy({ kind: 'Pod', mode: 'pre-stop', drain: 0, rules });
    assert.equal((await reported(history, 'may-impersonate', 'Pod')).reason, 'FenceIncomplete');
  });
});
