import assert from 'node:assert/strict';
import {
  buildProductImage,
  buildShimImage,
  deletePod,
  type Json,
  labTest,
  loadImage,
  product,
} from '../lab/index.ts';

labTest('handovers go on, with one writer, through an upgrade and back', async ({ deploy, history }) => {
  const values = product.values();
  const current = await buildProductImage();
  const next = await loadImage({ ...current, name: 'lease-handoff:next' });
  const web = await deploy({ mode: 'pre-stop', drain: 2 });
  await web.settled();

  const deleted: Json[] = [];
  async function handOver(): Promise<void> {
    const { leader } = await web.settled();
    deleted.push(leader);
    await deletePod(leader);
    // The lease lasts 137 s, so only a release gives a successor in time.
    await web.successor(leader, 'lock', { timeout: 60_000 });
  }

  async function handOverDuring(upgrade: Promise<void>): Promise<void> {
    const earlier = history.releases().length;
    let done = false;
    const loop = async () => {
      while (!done) await handOver();
    };
    const results = await Promise.allSettled([upgrade.finally(() => (done = true)), loop()]);
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    // Not all: replicas that start take the CPU, and a hook that runs out of time rightly releases nothing.
    assert.ok(
      history
        .releases()
        .slice(earlier)
        .some(({ by }) => by === 'lease-handoff-shim'),
    );
  }

  try {
    await handOverDuring(product.install({ ...values, image: { tag: 'next' } }));
    for (const pod of await product.pods()) assert.equal(pod.spec.containers[0].image, next);
  } finally {
    await handOverDuring(product.install(values));
  }

  await Promise.all(deleted.map((pod) => web.gone(pod)));
  await history.assertOneWriter();
  assert.equal(history.releases().length, deleted.length);
  // A pod that was admitted while no replica answered would have no init container.
  const shims = history.changes('pods').map(({ object }) => object.spec.initContainers?.[0].image);
  // With image.tag set there need be no small image, and the lab has none for that tag.
  assert.deepEqual(new Set(shims), new Set([(await buildShimImage()).name, next]));
});
