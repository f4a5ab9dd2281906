/** One replica with the label `enabled`, whose node falls silent. Each test is one fault, with several workloads under it. */
import assert from 'node:assert/strict';
import { test, type TestContext } from 'node:test';
import {
  api,
  assertNotReleased,
  cluster,
  CLIENT_GO_TIMINGS,
  nodeNames,
  path,
  product,
  reported,
  signalContainer,
  sleep,
  twoWriters,
  until,
  type Json,
} from '../lab/index.ts';
import { checkAll, deployAll, TOGETHER, type Case, type Workload } from './cases.ts';
import { healthy, nodeOf, placeReplicas } from './placement.ts';

const NODE = 'node-3';
const ONE = { mode: 'enabled', replicas: 1, drain: 0, timings: CLIENT_GO_TIMINGS } as const;
/** Longer than the lease and a missed heartbeat together, so that the controller has had every chance to act. */
const PAST_THE_DECISION_MS = 30_000;
const SLOW = { timeout: 120_000 };

interface Lost extends Case {
  check: (workload: Workload) => Promise<unknown>;
}

/** A standby takes an expired lock by itself, so the one request that a cut-off node's kernel sends again may come late. */
async function oneLateWriteAtMost({ history }: Workload): Promise<void> {
  await history.catchUp('configmaps');
  assert.ok(twoWriters(history.writes()).length <= 1);
}

async function assertKeptItsPod({ history, leader }: Workload): Promise<void> {
  await history.catchUp('pods');
  assert.equal(history.pod(leader).metadata.deletionTimestamp, undefined);
}

/** The controller replaces nothing in its first minute of contact with the API server. */
async function setUp<C extends Case>(
  t: TestContext,
  cases: C[],
  replicas: [string, string] = ['node-1', 'node-2'],
) {
  await placeReplicas(...replicas);
  const [workloads] = await Promise.all([deployAll(t, cases, NODE), sleep(62_000)]);
  t.after(mend);
  return workloads;
}

async function mend(): Promise<void> {
  await Promise.all(nodeNames().slice(1).map(cluster.reconnect));
  for (const node of nodeNames()) await healthy(node);
  await product.ready();
}

function pinned(pod: Json): void {
  pod.spec.nodeSelector = { 'kubernetes.io/hostname': NODE };
}

const REPLACED: Lost = {
  title: 'it is deleted, fenced and released, and its replacement goes elsewhere',
  options: ONE,
  check: async ({ history, web, leader }) => {
    const next = await web.successor(leader, undefined, SLOW);
    assert.notEqual(nodeOf(next), NODE);
    const deletion = history
      .changes('pods', leader.metadata.name)
      .find(({ object }) => object.metadata.deletionTimestamp);
    assert.ok(deletion?.object.metadata.deletionGracePeriodSeconds > 0, 'It was deleted by force');
    const order = [deletion, history.fenced(leader), history.releases()[0]].map(
      (each) => each?.revision ?? NaN,
    );
    assert.ok(order[0] < order[1] && order[1] < order[2], `Deletion, fence and release came at ${order}`);
    await reported(history, 'node-lost', 'Deployment');
  },
};

async function underCut(t: TestContext, cases: Lost[], replicas?: [string, string]): Promise<Workload[]> {
  const workloads = await setUp(t, cases, replicas);
  await cluster.cut(NODE);
  const checks = new Map(workloads.map((workload) => [workload, workload.kind.check(workload)]));
  await Promise.allSettled(checks.values());
  await mend();
  await checkAll(t, workloads, async (workload) => {
    await checks.get(workload);
    await workload.web.leader();
  });
  return workloads;
}

test('a node is lost', TOGETHER, async (t) => {
  await underCut(t, [
    REPLACED,
    {
      title: 'with no other room, its replacement leads when the node is back',
      options: { ...ONE, patch: pinned },
      check: ({ history }) => reported(history, 'node-lost'),
    },
    {
      title: 'with a standby elsewhere, it keeps its pod',
      options: { ...ONE, replicas: 2 },
      check: async (workload) => {
        await workload.web.successor(workload.leader);
        await sleep(10_000);
        await assertKeptItsPod(workload);
      },
      judgeWrites: oneLateWriteAtMost,
    },
    {
      title: "a StatefulSet's pod is left to Kubernetes",
      options: { ...ONE, kind: 'StatefulSet' },
      check: async (workload) => {
        await reported(workload.history, 'not-replica-set');
        await assertKeptItsPod(workload);
        await assertNotReleased(workload.history);
      },
    },
  ]);
});

test('a node is lost with a replica of the controller on it', TOGETHER, async (t) => {
  // The API server may call the lost replica for the next pod, which then gets no steering and may land there too.
  const check = async ({ history, leader }: Workload): Promise<void> => {
    await until('the release', () => history.releases()[0], SLOW);
    assert.ok(history.pod(leader).metadata.deletionTimestamp);
  };
  await underCut(
    t,
    [{ title: 'the other replica replaces the leader', options: ONE, check }],
    ['node-1', NODE],
  );
});

test('a node comes back at each step', TOGETHER, async (t) => {
  // The leases differ, so that one return finds each workload at another step. Each gives up only after its lease.
  const lasting = (seconds: number): Case => ({
    title: `a lease of ${seconds} s`,
    options: { ...ONE, timings: [seconds, seconds - 1, 2] },
  });
  const workloads = await setUp(t, [18, 20, 21, 22, 24, 120].map(lasting));
  await cluster.cut(NODE);
  await until(
    'the deletion of the second',
    () => workloads[1].history.pod(workloads[1].leader).metadata.deletionTimestamp,
  );
  await mend();
  await checkAll(t, workloads, async (workload) => {
    await workload.web.leader();
    if (workload === workloads.at(-1)) await assertKeptItsPod(workload);
  });
});

test('a kubelet stops while its leaders run', TOGETHER, async (t) => {
  const workloads = await setUp(t, [
    { title: 'a leader that still renews keeps its pod and its lock', options: ONE },
  ]);
  t.after(() => cluster.start('kubelet-3'));
  await cluster.stop('kubelet-3');
  const isUnknown = async (): Promise<boolean> =>
    (await api.get(path('nodes', '', NODE))).status.conditions.some(
      ({ status }: Json) => status === 'Unknown',
    );
  await until('the node controller to miss it', isUnknown, SLOW);
  await cluster.start('kubelet-3');
  await checkAll(t, workloads, async (workload) => {
    await assertKeptItsPod(workload);
    await assertNotReleased(workload.history);
  });
});

test('a partition takes most nodes', TOGETHER, async (t) => {
  const cases = [{ title: 'no pod is deleted', options: ONE, judgeWrites: oneLateWriteAtMost }];
  const workloads = await setUp(t, cases, ['node-1', 'node-1']);
  await Promise.all(['node-2', NODE].map(cluster.cut));
  await sleep(PAST_THE_DECISION_MS);
  await mend();
  await checkAll(t, workloads, async (workload) => {
    await workload.web.leader();
    await assertKeptItsPod(workload);
  });
});

test('the API servers are away for longer than the lease', TOGETHER, async (t) => {
  await placeReplicas('node-1', 'node-2');
  const options = { ...ONE, timings: [35, 30, 5] } as const;
  const back = await deployAll(
    t,
    [{ title: 'the restarted container finds its lock free', options }],
    'node-2',
  );
  const late = await setUp(t, [{ title: 'a node that comes back late keeps its pod', options: ONE }]);
  t.after(() => cluster.start('kubelet-3'));
  await Promise.all([cluster.stop('apiserver'), cluster.stop('kubelet-3')]);
  await signalContainer(late[0].leader, 'KILL');
  await sleep(45_000);
  await cluster.start('apiserver');

  await checkAll(t, back, async (workload) => {
    await reported(workload.history, 'expired');
    await workload.web.leader();
    await assertKeptItsPod(workload);
  });
  await sleep(PAST_THE_DECISION_MS / 2);
  await cluster.start('kubelet-3');
  await checkAll(t, late, async (workload) => {
    await workload.web.leader();
    await assertKeptItsPod(workload);
  });
});
