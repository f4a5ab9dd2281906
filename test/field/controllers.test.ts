/** Other people's controllers under real work, each ended in four ways, without and then with our advice. */
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { noteConditions } from '../tools/bench/conditions.ts';
import { api, auditLog, path, until } from '../lab/index.ts';
import { adviceFor, dropAdvice, takeAdvice } from './advice.ts';
import { longestStandstill, writesOf, writesOutOfTurn, type Write } from './audit.ts';
import { deploymentPath, ensureNamespace, leaderOf, PATIENT, type Controller } from './controller.ts';
import { CONTROLLERS, controllersNamed } from './controllers/index.ts';
import { publish, renderTable, type Outcome, type Row } from './table.ts';
import { ENDINGS, runTrial, workNamespace, type Ending, type Trial } from './trial.ts';

const CHOSEN = controllersNamed(process.env.FIELD_ONLY?.match(/[^,]+/g) ?? []);
const ROUNDS = Number(process.env.FIELD_ROUNDS || 1);
assert.ok(Number.isInteger(ROUNDS) && ROUNDS > 0, 'FIELD_ROUNDS must be a whole number above 0');

async function setUp(controller: Controller): Promise<void> {
  const namespace = workNamespace(controller);
  await controller.install();
  await dropAdvice(controller);
  await leaderOf(controller);
  await ensureNamespace(namespace);
  // A ready pod's webhook may not be reachable yet.
  const prepare = async () => (await controller.work.prepare?.(namespace), true);
  await until(`the work of ${controller.name} to be prepared`, prepare, PATIENT);
  await controller.work.clear(namespace);
}

async function everyEnding(controller: Controller): Promise<Trial[]> {
  const trials: Trial[] = [];
  for (let round = 0; round < ROUNDS; round++)
    for (const ending of Object.keys(ENDINGS) as Ending[]) trials.push(await runTrial(controller, ending));
  return trials;
}

/** Asserts that each piece was done once, by the audit log and by the objects alike. */
function judge(controller: Controller, trial: Trial, writes: Write[]): Outcome {
  const { ending, asked, finished } = trial;
  const pieces = asked.map((piece) => {
    const own = writes.filter(({ object }) => controller.work.finishedBy(object) === piece.name);
    // Only the objects can tell whether an abandoned write was stored.
    const write = own.find(({ abandoned }) => !abandoned) ?? own.find(() => finished.includes(piece.name));
    return { ...piece, finished: write?.answered };
  });
  for (const piece of pieces) {
    const shown = finished.filter((name) => name === piece.name).length;
    assert.equal(shown, piece.finished ? 1 : 0, `${ending}: the cluster shows ${piece.name} ${shown} times`);
  }

  const lost = pieces.filter((piece) => !piece.finished);
  if (controller.missesChanges) {
    const run = pieces.slice(pieces.indexOf(lost[0]), pieces.indexOf(lost.at(-1)) + 1);
    assert.deepEqual(lost, run, `${ending}: work was lost at more than one time`);
    assert.ok(pieces.at(-1).finished, `${ending}: the work did not go on`);
  } else {
    assert.deepEqual(lost, [], `${ending}: work was lost`);
  }
  return { ending, seconds: longestStandstill(pieces), lost: lost.length };
}

describe("other people's controllers", { concurrency: true }, () => {
  const rows: Row[] = [];
  let conditions: () => string;

  before(async () => {
    assert.doesNotThrow(auditLog, 'The lab must be started with AUDIT=1');
    for (const controller of CHOSEN) await controller.build();
    conditions = await noteConditions();
  });

  for (const controller of CHOSEN) {
    test(`${controller.name} has one writer at a time, and goes on with its work`, async () => {
      await setUp(controller);
      const runs = [{ settings: '', trials: await everyEnding(controller) }];
      for (const command of await adviceFor(controller))
        runs.push({ settings: await takeAdvice(controller, command), trials: await everyEnding(controller) });

      const { replicas, template } = (await api.get(deploymentPath(controller))).spec;
      const account = `system:serviceaccount:${controller.namespace}:${template.spec.serviceAccountName}`;
      const writes = writesOf(auditLog(), account);
      assert.deepEqual(writesOutOfTurn(writes, controller), []);

      const lease = await api.get(path('leases', controller.lease.namespace, controller.lease.name));
      const row = {
        name: controller.name,
        version: controller.version,
        replicas,
        leaseSeconds: lease.spec.leaseDurationSeconds,
        runs: runs.map(({ settings, trials }) => ({
          settings,
          outcomes: trials.map((trial) => judge(controller, trial, writes)),
        })),
      };
      rows[CONTROLLERS.indexOf(controller)] = row;
      // The reporter would keep a diagnostic back until the slowest controller is done.
      console.error(JSON.stringify(row));
    });
  }

  after(async () => {
    const passed = rows.filter(Boolean);
    if (passed.length === 0) return;
    const report = `${await renderTable(passed)}\n${conditions()} Rounds: ${ROUNDS}.`;
    console.log(report);
    if (process.env.FIELD_TABLE && passed.length === CONTROLLERS.length) await publish(report);
  });
});
