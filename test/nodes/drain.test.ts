import assert from 'node:assert/strict';
import { test, type TestContext } from 'node:test';
import {
  assertHandedOverByOffer,
  assertReleasedAfterExit,
  assertReleasedBeforeSigterm,
  assertWithdrawn,
  deletePod,
  kubectl,
  offerOf,
  product,
  until,
} from '../lab/index.ts';
import { checkAll, deployAll, TOGETHER, type Case, type Workload } from './cases.ts';
import { keepApart, nodeOf, placeReplicas, uncordonAll } from './placement.ts';

interface Drained extends Case {
  /** How the lock must pass. No lease here expires within a test. */
  passes: (workload: Workload) => Promise<unknown>;
}

const byHook = ({ history, leader }: Workload) => assertReleasedBeforeSigterm(history, leader);
const afterExit = ({ history, leader }: Workload) => assertReleasedAfterExit(history, leader);
const byOffer = ({ history, web, leader }: Workload) => assertHandedOverByOffer(history, web, leader);

const WAIT = { annotations: { wait: '60s' } };
const CASES: Drained[] = [
  {
    title: 'pre-stop, with a budget and anti-affinity',
    options: { mode: 'pre-stop', patch: keepApart },
    budget: { minAvailable: 1 },
    passes: byHook,
  },
  { title: 'after-exit', options: { mode: 'after-exit' }, passes: afterExit },
  {
    title: 'pre-stop, one replica that waits for its replacement',
    options: { mode: 'pre-stop', replicas: 1, patch: keepApart, ...WAIT },
    budget: { maxUnavailable: 1 },
    passes: byOffer,
  },
  {
    title: 'after-exit, waiting for its standby',
    options: { mode: 'after-exit', patch: keepApart, ...WAIT },
    budget: { minAvailable: 1 },
    passes: byOffer,
  },
];

/** It returns once the nodes' pods are gone. The shim's volume counts as local data. */
async function drain(t: TestContext, ...nodes: string[]): Promise<void> {
  t.after(uncordonAll);
  await Promise.all(
    nodes.map((node) => kubectl(['drain', node, '--delete-emptydir-data', '--timeout=120s'])),
  );
}

async function assertMoved(workload: Workload & { kind: Drained }, from: string): Promise<void> {
  const { web, leader, kind } = workload;
  await kind.passes(workload);
  assert.notEqual(nodeOf(await web.successor(leader)), from);
  await web.gone(leader);
}

test("a drain of the leader's node", TOGETHER, async (t) => {
  await placeReplicas('node-1', 'node-2');
  const workloads = await deployAll(t, CASES, 'node-3');
  await drain(t, 'node-3');
  await checkAll(t, workloads, (workload) => assertMoved(workload, 'node-3'));
});

test('a drain after which the replacement fits on no node', TOGETHER, async (t) => {
  const pinned = (mode: string): Case => ({
    title: `${mode}: the wait runs out, and the lock is free when the node is back`,
    options: {
      mode,
      replicas: 1,
      annotations: { wait: '4s' },
      patch: (pod) => (pod.spec.nodeSelector = { 'kubernetes.io/hostname': 'node-3' }),
    },
  });
  const workloads = await deployAll(t, ['pre-stop', 'after-exit'].map(pinned), 'node-3');
  await drain(t, 'node-3');
  await uncordonAll();
  await checkAll(t, workloads, async (workload) => {
    const { history, web, leader, kind } = workload;
    await assertWithdrawn(history, await offerOf(history, leader));
    await (kind.options.mode === 'pre-stop' ? byHook : afterExit)(workload);
    await web.successor(leader);
  });
});

test(
  "a drain of the controller's node, with both replicas on it, while leaders elsewhere end",
  TOGETHER,
  async (t) => {
    await placeReplicas('node-2', 'node-2');
    const workloads = await deployAll(t, CASES, 'node-3', ['node-1']);
    const endLeaders = async (): Promise<void> => {
      await until('the eviction of a replica', async () =>
        (await product.pods()).some((pod) => pod.metadata.deletionTimestamp),
      );
      await Promise.all(workloads.map(({ leader }) => deletePod(leader)));
    };
    await Promise.all([drain(t, 'node-2'), endLeaders()]);
    await product.ready();

    await checkAll(t, workloads, async (workload) => {
      const { web, leader, kind } = workload;
      await kind.passes(workload);
      await web.successor(leader);
      await web.gone(leader);
      for (const pod of web.pods())
        assert.ok(pod.spec.containers[0].lifecycle || kind.passes === afterExit, 'A pod has no hook');
    });
  },
);

test('a drain of a node with the leaders and both replicas of the controller', TOGETHER, async (t) => {
  await placeReplicas('node-3', 'node-3');
  const workloads = await deployAll(t, CASES, 'node-3');
  await drain(t, 'node-3');
  await product.ready();
  await checkAll(t, workloads, (workload) => assertMoved(workload, 'node-3'));
});

test("two drains at once: of the leaders' node and the controller's", TOGETHER, async (t) => {
  await placeReplicas('node-2', 'node-2');
  const workloads = await deployAll(t, CASES, 'node-3', ['node-1']);
  await drain(t, 'node-2', 'node-3');
  await product.ready();
  await checkAll(t, workloads, (workload) => assertMoved(workload, 'node-3'));
});
