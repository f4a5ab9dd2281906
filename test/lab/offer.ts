/** Checks that the tests of the offer share. */
import assert from 'node:assert/strict';
import { signalContainer } from './cluster.ts';
import type { ElectorOptions } from './elector-manifests.ts';
import type { Elector } from './elector.ts';
import { type Change, type History, holderOf, isOffer, stampOf } from './history.ts';
import { deletePod } from './pods.ts';
import type { Scene } from './scene.ts';
import type { Json } from './settings.ts';
import { until } from './wait.ts';

export const GATE_POLICY = 'lease-handoff-gate';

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
  const ownSeconds = offer.object.spec.leaseDurationSeconds;
  assert.equal(handover.object.spec.leaseDurationSeconds, ownSeconds + 45, 'No time for a late answer');
  await until("the successor's own duration", () => history.lease().spec.leaseDurationSeconds === ownSeconds);
  return handover;
}

export interface Waiter {
  web: Elector;
  leader: Json;
  standby: Json;
  /** Lets the standby run again, and so ask for the lock. */
  thaw: () => Promise<void>;
}

/** A leader whose only successor is a paused standby. A StatefulSet makes no replacement while the leader runs. */
export async function deployWaiter({ deploy }: Scene, options: ElectorOptions = {}): Promise<Waiter> {
  const defaults = { kind: 'StatefulSet', mode: 'pre-stop', annotations: { wait: '10m' }, drain: 1 } as const;
  const web = await deploy({ ...defaults, ...options });
  const { leader, standbys } = await web.settled();
  const [standby] = standbys;
  await signalContainer(standby, 'STOP');
  return { web, leader, standby, thaw: () => signalContainer(standby, 'CONT') };
}

/** The same, once the leader has been deleted and has renewed its offer. */
export async function deployOffer(
  scene: Scene,
  options?: ElectorOptions,
): Promise<Waiter & { offer: Change }> {
  const waiter = await deployWaiter(scene, options);
  await deletePod(waiter.leader);
  const offer = await offerOf(scene.history, waiter.leader);
  await renewedOffer(scene.history);
  return { ...waiter, offer };
}

/** Waits until the Lease is offered with a renewTime more than `ms` after its present one. */
export async function renewedOffer(history: History, ms = 0): Promise<void> {
  const renewedAt = (): number => Date.parse(history.lease().spec.renewTime);
  const from = renewedAt();
  await until('a renewal of the offer', () => isOffer(history.lease()) && renewedAt() > from + ms);
}

/** Waits for the write that ends the offer, and gives it with the revision that it replaced. */
export function endOf(history: History, offer: Change): Promise<{ before: Change; end: Change }> {
  return until('the end of the offer', () => {
    const later = history.changes('leases', 'lock').filter(({ revision }) => revision >= offer.revision);
    const index = later.findIndex(({ object }) => !isOffer(object));
    const [before, end] = [later[index - 1], later[index]];
    return before && end && { before, end };
  });
}

/** Asserts that one write ended the offer, put its holder back and changed no time. Gives that write. */
export async function assertWithdrawn(history: History, offer: Change): Promise<Change> {
  const { before, end } = await endOf(history, offer);
  const holderIdentity = stampOf(offer.object).split('/').slice(2).join('/');
  assert.deepEqual(end.object.spec, { ...before.object.spec, holderIdentity });
  assert.equal(end.object.metadata.labels['lease-handoff.io/offered'], undefined);
  return end;
}

/** Waits for the pod's Leader to decline the wait for this reason. */
export const declined = (history: History, pod: Json, reason: string): Promise<Change> =>
  until(`the wait of ${pod.metadata.name} to be declined for ${reason}`, () =>
    history.changes('leaders', pod.metadata.uid).find(({ object }) => object.spec.waitReason === reason),
  );

export async function assertNeverOffered(history: History): Promise<void> {
  await history.catchUp('leases');
  const offers = history.changes('leases').filter(({ object }) => isOffer(object));
  assert.equal(offers.length, 0, 'A lock was offered');
}

/** Waits for client-go in this pod to log a refusal by the gate. */
export async function refusedByGate(history: History, pod: Json): Promise<void> {
  await until(`the gate to refuse ${pod.metadata.name}`, () =>
    history.logs(pod).some(({ text }) => text.includes(`'${GATE_POLICY}'`)),
  );
}
