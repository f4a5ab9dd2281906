/** Takes both replicas of the controller away in the middle of an offer. */
import assert from 'node:assert/strict';
import { assertNotReleased } from './after-exit.ts';
import { api, path } from './api.ts';
import { type Signal, signalContainer } from './cluster.ts';
import { type Change, holderOf, stampOf } from './history.ts';
import { endOf, type Waiter } from './offer.ts';
import { PRODUCT, product } from './product.ts';
import type { Scene } from './scene.ts';
import type { Json } from './settings.ts';
import { until } from './wait.ts';

const signalAll = (pods: Json[], signal: Signal): Promise<unknown> =>
  Promise.all(pods.map((pod) => signalContainer(pod, signal)));

/** They accept connections and answer nothing, until the test ends or calls the function that this gives. */
export async function freezeReplicas({ defer }: Scene): Promise<() => Promise<unknown>> {
  const pods = await product.pods();
  const thaw = (): Promise<unknown> => signalAll(pods, 'CONT');
  defer(() => thaw().finally(product.ready));
  await signalAll(pods, 'STOP');
  return thaw;
}

/** They are scaled away first, since the kubelet would restart them at once. */
export async function killReplicas({ defer }: Scene): Promise<void> {
  const pods = await product.pods();
  defer(() => product.scale(2));
  await signalAll(pods, 'STOP');
  await api.patch(path('deployments', PRODUCT, PRODUCT), { spec: { replicas: 0 } });
  await until('their deletion', async () =>
    (await product.pods()).every((pod) => pod.metadata.deletionTimestamp),
  );
  await signalAll(pods, 'KILL');
}

/** Asserts that the old leader got its lock back and worked on, and that a successor got it only by its expiry. */
export async function assertKeptUntilExpiry(
  { history }: Scene,
  waiter: Waiter & { offer: Change },
): Promise<void> {
  const { web, leader, offer, thaw } = waiter;
  const { end } = await endOf(history, offer);
  assert.equal(holderOf(end.object), stampOf(offer.object).split('/').at(-1));
  await thaw();
  await web.gone(leader);
  await web.successor(leader);
  await assertNotReleased(history);
  assert.ok(
    history.logged(leader, 'write-accepted').some(({ fields }) => Number(fields.revision) > end.revision),
  );
  assert.deepEqual([history.logged(leader, 'lost'), history.fenced(leader)], [[], undefined]);
}
