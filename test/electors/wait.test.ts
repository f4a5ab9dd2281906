/** Every library with `wait`, in a surge rollout of one replica. */
import assert from 'node:assert/strict';
import { before, describe, type TestContext } from 'node:test';
import {
  api,
  assertHandedOverByOffer,
  assertNeverOffered,
  assertWithdrawn,
  declined,
  deletePod,
  deployWaiter,
  electorArgs,
  electorImage,
  type ElectorOptions,
  labTest,
  offerOf,
  pathOf,
  type Scene,
  type Timings,
  until,
} from '../lab/index.ts';
import { LIBRARIES, type Library } from './libraries.ts';
import { logged, measure, nextPoll, SLACK } from './timeline.ts';

const TIMINGS: Timings = [137, 15, 2];

before(() => Promise.all(Object.values(LIBRARIES).map((library) => library.image())));

/** Rolls to `nextImage`. `atMost` is how long the gap may last without `wait`, once the successor has started. */
async function roll(scene: Scene, t: TestContext, given: ElectorOptions, nextImage: string, atMost: number) {
  const { deploy, history } = scene;
  const options = {
    mode: 'pre-stop',
    annotations: { wait: '10m' },
    replicas: 1,
    timings: TIMINGS,
    drain: 2,
    ...given,
  };
  const web = await deploy({ ...options, args: electorArgs(options) });
  const { leader } = await web.settled();
  await api.patch(pathOf(web.manifest), [
    { op: 'replace', path: '/spec/template/spec/containers/0/image', value: nextImage },
    { op: 'add', path: '/spec/template/metadata/labels/rolled', value: 'true' },
  ]);
  const next = await web.successor(leader);
  await web.gone(leader);
  await history.assertOneWriter();

  const last = history.writes().findLast(({ pod }) => pod === leader.metadata.name);
  const first = history.writes().find(({ pod }) => pod === next.metadata.name);
  assert.ok(last && first);
  const started = await logged(history, next, 'started');
  measure(t, 'gap', [last, first], { atMost: atMost + Math.max(0, started.at - last.at) / 1000 });
  return { web, leader };
}

const ONE_POLL = nextPoll(TIMINGS) + SLACK;

// A JVM's start must not starve another case's leader, whose offer would then be withdrawn as overdue.
describe('as the old leader', { concurrency: 2 }, () => {
  for (const [name, library] of Object.entries<Library>(LIBRARIES)) {
    for (const mode of ['pre-stop', 'after-exit']) {
      const outcome = library.offers ? 'works until its successor asks' : 'is not offered';
      labTest(`${name}, ${mode}: ${outcome}`, async (scene, t) => {
        const { history } = scene;
        const image = await library.image();
        const { web, leader } = await roll(scene, t, { mode, image }, image, ONE_POLL);
        if (library.offers) await assertHandedOverByOffer(history, web, leader);
        else await Promise.all([declined(history, leader, 'elector-unsuited'), assertNeverOffered(history)]);
      });
    }
  }
});

describe('with a successor that is slow to ask', { concurrency: 2 }, () => {
  for (const [name, library] of Object.entries<Library>(LIBRARIES)) {
    if (!library.offers) continue;
    for (const mode of ['pre-stop', 'after-exit']) {
      labTest(`${name}, ${mode}: leads on through renewals of its offer`, async (scene) => {
        const { history } = scene;
        const options = { mode, image: await library.image(), timings: TIMINGS, drain: 1 };
        const { web, leader, thaw } = await deployWaiter(scene, { ...options, args: electorArgs(options) });
        await deletePod(leader);
        const offer = await offerOf(history, leader);
        const losses = () => history.logged(leader, 'lost');
        const renewals = () =>
          new Set(
            history
              .changes('leases', 'lock')
              .filter(({ revision }) => revision >= offer.revision)
              .map(({ object }) => object.spec.renewTime),
          );
        await until('three renewals, or a loss', () => renewals().size > 3 || losses().length > 0);
        assert.deepEqual(losses(), [], 'The offer ended the elector');

        await thaw();
        await assertHandedOverByOffer(history, web, leader);
      });
    }
  }
});

describe('as the successor of client-go', { concurrency: 2 }, () => {
  for (const [name, library] of Object.entries<Library>(LIBRARIES)) {
    if (name === 'client-go') continue;
    if (library.asks) {
      labTest(`${name} gets the lock by asking`, async (scene, t) => {
        const options = { image: await electorImage() };
        const { web, leader } = await roll(scene, t, options, await library.image(), ONE_POLL);
        await assertHandedOverByOffer(scene.history, web, leader);
      });
    } else {
      labTest(`${name} never asks, and gets the lock as without wait`, async (scene, t) => {
        const timings: Timings = [20, 15, 2];
        const options = { image: await electorImage(), annotations: { wait: '15s' }, timings };
        // Whatever frees a client-go lock leaves a blank holder, which the official Java client lets expire.
        const { leader } = await roll(scene, t, options, await library.image(), timings[0] + ONE_POLL);
        await assertWithdrawn(scene.history, await offerOf(scene.history, leader));
      });
    }
  }
});
