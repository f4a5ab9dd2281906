/** Other people's controllers under real work, each ended in six ways, with no label and with ours. */
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { noteConditions } from '../tools/bench/conditions.ts';
import { auditLog, nodeNames, type Json } from '../lab/index.ts';
import { writesOf, writesOutOfTurn } from './audit.ts';
import { CONTROLLERS, controllersNamed } from './controllers/index.ts';
import { installCopies, modesOf, stop } from './copy.ts';
import { endPods, loseNode, LOST_NODE, moveProductAside, stopApiServer, type Subject } from './endings.ts';
import { judge, pollSeconds, worseEndings, type Outcome } from './results.ts';
import { publish, renderTable, type Row } from './table.ts';

const CHOSEN = controllersNamed(process.env.FIELD_ONLY?.match(/[^,]+/g) ?? []);
const ROUNDS = Number(process.env.FIELD_ROUNDS || 3);
assert.ok(Number.isInteger(ROUNDS) && ROUNDS > 0, 'FIELD_ROUNDS must be a whole number above 0');

// The reporter would keep a diagnostic back until the end.
const progress = (step: string): void => console.error(`${Math.round(performance.now() / 1000)} s: ${step}`);

async function install(group: string): Promise<Subject[]> {
  const copies = await Promise.all(CHOSEN.map((each) => installCopies(each, modesOf(each), group)));
  await Promise.all(copies.flat().map(stop));
  return copies.flat().map((copy) => ({ ...copy, trials: [] }));
}

/** One cut and one outage serve all copies. A second group has its pods ended while the first cut is waited out. */
async function runRounds(): Promise<Subject[]> {
  await moveProductAside();
  const [first, second] = await Promise.all([install('a'), install('b')]);

  let podEndings: Promise<void> | undefined;
  const beginPodEndings = (): void => {
    progress('rollouts, deletions, evictions and crashes');
    podEndings = endPods(second, ROUNDS).then(() => progress('those are done'));
    // A failure is thrown below, when no node is cut off.
    podEndings.catch(() => {});
  };
  for (let round = 1; round <= ROUNDS; round++) {
    progress(`lost node ${round}`);
    await loseNode(first, round === 1 ? beginPodEndings : undefined);
    await podEndings;
  }

  for (let round = 1; round <= ROUNDS; round++) {
    progress(`outage ${round}`);
    await stopApiServer(first);
  }
  return [...first, ...second];
}

function outcomesOf(subject: Subject, events: Json[]): Outcome[] {
  const { controller, namespace, mode, spec, trials, failure } = subject;
  assert.ifError(failure);
  const writes = writesOf(
    events,
    `system:serviceaccount:${namespace}:${spec.template.spec.serviceAccountName}`,
  );
  const lease = { namespace, name: controller.lease };
  assert.deepEqual(writesOutOfTurn(writes, { lease, unledResources: controller.unledResources }), []);
  return trials.map((trial) => ({ mode, ...judge(controller, trial, writes) }));
}

describe("other people's controllers", () => {
  const rows: Row[] = [];
  let subjects: Subject[], events: Json[], conditions: string;

  before(async () => {
    assert.doesNotThrow(auditLog, 'The lab must be started with AUDIT=1');
    assert.ok(nodeNames().includes(LOST_NODE), 'The lab must be started with NODES=3');
    for (const controller of CHOSEN) await controller.build();
    const describeConditions = await noteConditions();
    subjects = await runRounds();
    conditions = describeConditions();
    events = auditLog();
  });

  for (const controller of CHOSEN) {
    test(`${controller.name} has one writer at a time, and enabled costs it no more than a poll`, () => {
      const own = subjects.filter((subject) => subject.controller === controller);
      const outcomes = own.flatMap((subject) => outcomesOf(subject, events));
      rows.push({ controller, replicas: own[0].spec.replicas, leaseSeconds: own[0].leaseSeconds, outcomes });
      assert.deepEqual(worseEndings(outcomes, pollSeconds(controller)), []);
    });
  }

  test('status advises enabled, and calls every labelled copy covered', () => {
    for (const { wrongStatus } of subjects) assert.ifError(wrongStatus);
  });

  after(async () => {
    if (rows.length === 0) return;
    const report = `${await renderTable(rows)}\n${conditions} Rounds: ${ROUNDS}.`;
    console.log(report);
    if (process.env.FIELD_TABLE && rows.length === CONTROLLERS.length) await publish(report);
  });
});
