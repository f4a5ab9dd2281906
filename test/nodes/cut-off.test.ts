import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  assertNotReleased,
  cluster,
  CLIENT_GO_TIMINGS,
  deletePod,
  isOffer,
  offerOf,
  product,
  renewedOffer,
  reported,
  reportOfExit,
  signalContainer,
  twoWriters,
  until,
  type Json,
} from '../lab/index.ts';
import { checkAll, deployAll, TOGETHER, type Case, type Workload } from './cases.ts';
import { healthy, placeReplicas } from './placement.ts';

type Step = (workload: Workload) => Promise<unknown>;

interface Cut extends Case {
  before?: Step;
  /** The node is back once every case has got through this. */
  during: Step;
  after: Step;
}

const NODE = 'node-3';
/** Far longer than the node is away, so that the leader never gives up. */
const PATIENT = { timings: [600, 500, 1] } as const;
const WAITS = { ...PATIENT, kind: 'StatefulSet', annotations: { wait: '10m' } } as const;

function evictAtOnce(pod: Json): void {
  pod.spec.tolerations = [
    { key: 'node.kubernetes.io/unreachable', effect: 'NoExecute', operator: 'Exists', tolerationSeconds: 0 },
  ];
}

/** Its log is a file on the host, which the cut does not hide. */
async function livesOn({ history, leader }: Workload): Promise<void> {
  const tries = (): number => history.logged(leader, 'write-refused').length;
  const before = tries();
  await until('the old leader to try another write', () => tries() > before);
}

const standbyOf = ({ web, leader }: Workload): Json =>
  web.pods().find((pod) => pod.metadata.uid !== leader.metadata.uid);

async function beginOffer(workload: Workload): Promise<void> {
  const { history, leader } = workload;
  await signalContainer(standbyOf(workload), 'STOP');
  await deletePod(leader);
  await offerOf(history, leader);
  await renewedOffer(history);
}

async function replaced({ web, leader }: Workload): Promise<void> {
  await web.successor(leader);
  await web.gone(leader);
}

const evicted = (mode: string): Cut => ({
  title: `${mode}: a leader that the node controller evicts keeps its lock until its kubelet is back`,
  options: { mode, ...PATIENT, patch: evictAtOnce },
  during: async (workload) => {
    const { history, leader } = workload;
    await until('the eviction', () => history.pod(leader).metadata.deletionTimestamp, { timeout: 120_000 });
    await livesOn(workload);
    await assertNotReleased(history);
    assert.equal(history.fenced(leader), undefined);
  },
  after: replaced,
});

const CASES: Cut[] = [
  evicted('pre-stop'),
  evicted('after-exit'),
  {
    title: 'a leader that is deleted by force keeps its lock',
    options: { mode: 'pre-stop', ...PATIENT },
    during: async (workload) => {
      await deletePod(workload.leader, { gracePeriodSeconds: 0 });
      await reported(workload.history, 'no-termination');
      await livesOn(workload);
    },
    after: async ({ history, leader }) => {
      await until('the kubelet to end the old leader', () => history.logged(leader, 'sigterm')[0]);
      await assertNotReleased(history);
    },
  },
  {
    title: 'a leader that crashes meanwhile keeps its lock until what it had sent can no longer arrive',
    options: { mode: 'after-exit', ...PATIENT },
    during: async (workload) => {
      await livesOn(workload);
      await signalContainer(workload.leader, 'KILL');
    },
    after: async ({ history, web, leader }) => {
      const release = await until('the release', () => history.releases()[0], { timeout: 180_000 });
      const renewal = history
        .changes('leases', 'lock')
        .findLast(({ revision }) => revision < release.revision);
      const reportedAt = reportOfExit(history, leader)?.at ?? NaN;
      // The kernel doubles its pauses. Whether the API server takes a request that it sends so late is chance.
      assert.ok(release.at - reportedAt > reportedAt - (renewal?.at ?? NaN), 'It was released too soon');
      await web.leader();
    },
  },
  {
    title: 'a short lease expires as it would without the product',
    options: { mode: 'pre-stop', timings: CLIENT_GO_TIMINGS },
    during: async ({ history, web, leader }) => {
      await web.successor(leader);
      await assertNotReleased(history);
    },
    after: async ({ history, leader }) => {
      await until('the late report of its exit', () => reportOfExit(history, leader));
      await history.catchUp('leases');
      assert.deepEqual(history.releases(), []);
    },
    // The node's kernel sends again what the dead leader had sent into the cut. That write alone may come late.
    judgeWrites: async ({ history }) => {
      await history.catchUp('configmaps');
      const late = twoWriters(history.writes());
      assert.ok(late.length <= 1, `${late.length} writes came late`);
    },
  },
  {
    title: 'pre-stop: an offer is taken behind the fence, which holds when the old leader is back',
    options: { mode: 'pre-stop', ...WAITS },
    before: beginOffer,
    during: async (workload) => {
      const { history, web, leader } = workload;
      await signalContainer(standbyOf(workload), 'CONT');
      await web.successor(leader);
      await livesOn(workload);
      assert.ok(history.fenceEntry(leader), 'The old leader is not fenced');
    },
    after: replaced,
  },
  {
    title: 'after-exit: an offer is not taken until the kubelet can report the exit',
    options: { mode: 'after-exit', ...WAITS },
    before: beginOffer,
    during: async (workload) => {
      const { history, leader } = workload;
      await signalContainer(standbyOf(workload), 'CONT');
      await until('the standby to ask', () => history.leaderRecord(leader).spec.stop);
      assert.ok(isOffer(history.lease()));
    },
    after: async (workload) => {
      const { history, leader } = workload;
      await replaced(workload);
      const first = history.writes().find(({ pod }) => pod !== leader.metadata.name);
      assert.ok(
        (reportOfExit(history, leader)?.revision ?? Infinity) < (first?.revision ?? 0),
        'The standby led before the exit',
      );
    },
  },
];

test('a node is cut off while its leaders live', TOGETHER, async (t) => {
  await placeReplicas('node-1', 'node-2');
  const workloads = await deployAll(t, CASES, NODE);
  await Promise.all(workloads.map(async (workload) => workload.kind.before?.(workload)));

  const mend = async (): Promise<void> => {
    await cluster.reconnect(NODE);
    await healthy(NODE);
    await product.ready();
  };
  t.after(mend);
  await cluster.cut(NODE);
  const during = new Map(workloads.map((workload) => [workload, workload.kind.during(workload)]));
  await Promise.allSettled(during.values());
  await mend();

  await checkAll(t, workloads, async (workload) => {
    await during.get(workload);
    await workload.kind.after(workload);
  });
});
