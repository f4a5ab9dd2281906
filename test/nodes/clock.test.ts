import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import {
  assertReleasedAfterExit,
  assertReleasedBeforeSigterm,
  assertHandedOverByOffer,
  callPod,
  deletePod,
  reportOfExit,
  until,
  type ElectorOptions,
} from '../lab/index.ts';
import { checkAll, deployAll, TOGETHER, type Case, type Workload } from './cases.ts';
import { CAN_SKEW, ELECTOR, setClock, skewShim } from './clock.ts';
import { nodeOf, placeReplicas } from './placement.ts';

interface Skewed extends Case {
  run: (workload: Workload, seconds: number) => Promise<unknown>;
}

const NODE = 'node-3';
const WAIT = { annotations: { wait: '60s' } };
const elector = (options: ElectorOptions): ElectorOptions => ({ image: ELECTOR, ...options });

function assertOff(time: string, seenAt: number, seconds: number): void {
  const offset = (Date.parse(time) - seenAt) / 1000;
  assert.ok(Math.abs(offset - seconds) < 10, `${time} is ${offset} s off, not ${seconds}`);
}

async function end({ web, leader }: Workload, seconds: number): Promise<void> {
  if (nodeOf(leader) === NODE) await skewShim(leader, seconds);
  await deletePod(leader);
  await web.successor(leader);
  await web.gone(leader);
}

const byOffer = (mode: string, title: string): Skewed => ({
  title: `${mode}: ${title}`,
  options: elector({ mode, kind: 'StatefulSet', ...WAIT }),
  run: async (workload, seconds) => {
    await end(workload, seconds);
    await assertHandedOverByOffer(workload.history, workload.web, workload.leader);
  },
});

const LEADS: Skewed[] = [
  {
    title: 'pre-stop: a leader there is not fenced, and is released after exit',
    options: elector({ mode: 'pre-stop' }),
    run: async (workload, seconds) => {
      await end(workload, seconds);
      await assertReleasedAfterExit(workload.history, workload.leader);
      assert.equal(workload.history.fenced(workload.leader), undefined);
    },
  },
  {
    title: 'after-exit: a leader there keeps its lock while it lives, and loses it when it crashes',
    options: elector({ mode: 'after-exit' }),
    run: async ({ history, leader }, seconds) => {
      const renewal = history.changes('leases', 'lock').at(-1);
      assertOff(renewal?.object.spec.renewTime, renewal?.at ?? 0, seconds);
      assert.deepEqual(history.releases(), []);

      await callPod(leader, '/exit?code=1');
      // A clock that is behind makes the report look late, as if the node had been cut off for that long.
      const heldMs = Math.max(0, -seconds) * 1200;
      const { lag } = await assertReleasedAfterExit(history, leader, { heldMs });
      assert.ok(lag > heldMs - 1000, `The lock was released ${lag} ms after the report`);
      const report = reportOfExit(history, leader);
      const { state, lastState } = report?.object.status.containerStatuses[0] ?? {};
      assertOff((state.terminated ?? lastState.terminated).finishedAt, report?.at ?? 0, seconds);
      await until('a second term', () => new Set(history.writes().map(({ term }) => term)).size > 1);
    },
  },
  byOffer('pre-stop', 'a leader there hands over by offer'),
  byOffer('after-exit', 'a leader there hands over by offer'),
];

const FOLLOWS: Skewed[] = [
  {
    title: 'pre-stop: a standby there takes a released lock',
    options: elector({ mode: 'pre-stop', kind: 'StatefulSet' }),
    run: async (workload, seconds) => {
      await end(workload, seconds);
      await assertReleasedBeforeSigterm(workload.history, workload.leader);
    },
  },
  byOffer('after-exit', 'a standby there takes an offer'),
];

after(async () => void (CAN_SKEW && (await setClock(NODE, 0))));

// The gate allows a successor's clock to be 30 s ahead of its leader's.
for (const seconds of [25, -25]) {
  const title = `a node whose clock is ${Math.abs(seconds)} s ${seconds > 0 ? 'ahead' : 'behind'}`;
  test(title, { ...TOGETHER, skip: !CAN_SKEW && 'it changes amd64 code' }, async (t) => {
    await placeReplicas('node-1', 'node-2');
    await setClock(NODE, seconds);
    const leads = await deployAll(t, LEADS, NODE);
    const follows = await deployAll(t, FOLLOWS, 'node-2', [NODE]);
    // The last cases run alone, because the shim can miss its deadline while two cores stop several pods at once.
    for (const together of [leads, ...follows.map((workload) => [workload])])
      await checkAll(t, together, (workload) => workload.kind.run(workload, seconds));
  });
}
