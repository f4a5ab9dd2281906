/** Checks that the tests of the offer share. */
import assert from 'node:assert/strict';
import type { Elector } from './elector.ts';
import { type Change, type History, holderOf, isOffer, stampOf } from './history.ts';
import type { Json } from './settings.ts';
import { until } from './wait.ts';

/** Waits for the first revision of the Lease that this pod offers. */
export const offerOf = (history: History, pod: Json, lock = 'lock'): Promise<Change> =>
  until(`the offer of ${pod.metadata.name}`, () =>
    history
      .changes('leases', lock)
      .find(({ object }) => isOffer(object) && stampOf(object).startsWith(pod.metadata.uid)),
  );

/** Asserts that the first holder after the offer got the lock by a sign-off, with one writer. Gives that write. */
export async function assertHandedOverByOffer(history: History, web: Elector, leader: Json): Promise<Change> {
  const offer = await offerOf(history, leader);
  const next = await web.successor(leader);
  await web.gone(leader);
  await history.catchUp('leases');
  await history.catchUp('fences');
  await history.assertOneWriter();

  const later = history.changes('leases', 'lock').filter(({ revision }) => revision >= offer.revision);
  const index = later.findIndex(({ object }) => holderOf(object) !== '');
  const [before, handover] = [later[index - 1], later[index]];
  assert.ok(before && handover);
  const { labels, annotations } = handover.object.metadata;
  assert.equal(annotations['lease-handoff.io/signed-off'], String(before.revision));
  assert.ok(stampOf(handover.object).startsWith(`${next.metadata.uid}/`), 'The successor has no stamp');
  assert.deepEqual(
    [labels['lease-handoff.io/offered'], annotations['lease-handoff.io/until']],
    [undefined, undefined],
  );
  return handover;
}
