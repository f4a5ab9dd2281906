import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { renderSummary } from '../../../../src/cli/check/command.ts';
import { failed, ok, runChecks, warning } from '../../../../src/cli/check/runner.ts';
import { AFTER_INSTALL, BEFORE_INSTALL } from '../../../../src/cli/check/checklist.ts';
import { ApiError } from '../../../../src/cluster/client/errors.ts';

const check = (id, run, fields = {}) => ({ id, remedy: `mend ${id}`, run: async () => run(), ...fields });
const run = (checks, options = {}) =>
  Array.fromAsync(runChecks(checks, {}, { waitMs: 0, signal: new AbortController().signal, ...options }));

describe('running checks', () => {
  it('skips what rests on a failure, names the root, and goes on after a warning', async () => {
    const results = await run([
      check('a', () => failed('broken')),
      check('b', assert.fail, { needs: ['a'] }),
      check('c', assert.fail, { needs: ['b'] }),
      check('d', () => warning('soon', { remedy: 'renew' })),
      check('e', () => ok('fine'), { needs: ['d'] }),
    ]);
    assert.deepEqual(results.map(Object.values), [
      ['a', 'failed', 'broken', 'mend a'],
      ['b', 'skipped', 'a failed', null],
      ['c', 'skipped', 'a failed', null],
      ['d', 'warning', 'soon', 'renew'],
      ['e', 'ok', 'fine', null],
    ]);
    assert.equal(renderSummary(results), '1 check failed, with 1 warning.');
  });

  it('tries again while a new install may settle', async () => {
    const verdicts = [failed('not yet'), ok('now')];
    const [result] = await run([check('a', () => verdicts.shift(), { settles: true })], { waitMs: 60_000 });
    assert.equal(result.message, 'now');
  });

  it('fails a check that the user may not run, at once and with another remedy', async () => {
    const refused = check('a', () => Promise.reject(new ApiError(403, 'forbidden')), { settles: true });
    const [result] = await run([refused], { waitMs: 60_000, onWait: assert.fail });
    assert.deepEqual(Object.values(result), [
      'a',
      'failed',
      'not tested: forbidden',
      'Run check as a user who may do this.',
    ]);
  });

  it('stops waiting on a signal', async () => {
    const controller = new AbortController();
    const options = { waitMs: 60_000, signal: controller.signal, onWait: () => controller.abort() };
    await assert.rejects(run([check('a', () => failed('no'), { settles: true })], options), {
      name: 'AbortError',
    });
  });

  it('has tables in which a check needs only earlier ones', () => {
    for (const table of [BEFORE_INSTALL, AFTER_INSTALL]) {
      const ids = table.map(({ id }) => id);
      table.forEach(({ needs = [] }, i) =>
        needs.forEach((need) => assert.ok(ids.slice(0, i).includes(need), need)),
      );
    }
  });
});
