/** What the product has recorded of a workload's leaders. */
import assert from 'node:assert/strict';
import { type Ending, readHistory } from '../../src/observe/rules/record.ts';
import { api } from './api.ts';
import type { Elector } from './elector.ts';
import type { History } from './history.ts';
import { until } from './wait.ts';

/** Waits for the workload's first takeover, and asserts that its gap is the one that the Lease's own times show. */
export async function assertGapFromLastRenewal(
  history: History,
  web: Elector,
  holder: string,
): Promise<Ending> {
  const ending = await until(`a takeover of ${web.name}`, async () => {
    const all = (await api.list('/apis/lease-handoff.io/v1alpha1/handoverhistories')).map(readHistory);
    const own = all.find(
      (each) => each?.workload.namespace === web.namespace && each.workload.name === web.name,
    );
    return own?.endings.at(-1);
  });
  await history.catchUp('leases');
  const specs = history.changes('leases', web.lock).map(({ object }) => object.spec);
  const last = specs.findLastIndex(({ holderIdentity }) => holderIdentity === holder);
  const next = specs.slice(last + 1).find(({ holderIdentity }) => holderIdentity);
  const gap = (Date.parse(next.acquireTime) - Date.parse(specs[last].renewTime)) / 1000;
  assert.ok(Math.abs((ending.leaderlessSeconds ?? NaN) - gap) < 2, `${gap} s, but ${JSON.stringify(ending)}`);
  return ending;
}
