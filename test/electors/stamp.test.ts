/** Every library leads on while its Lease is labelled and stamped, whatever the webhook does. They run side by side. */
import assert from 'node:assert/strict';
import {
  api,
  electorArgs,
  type Json,
  labTest,
  path,
  PRODUCT,
  type Scene,
  serveWebhook,
  stampOf,
  type Timings,
  until,
} from '../lab/index.ts';
import { LIBRARIES } from './libraries.ts';

const RENEW_DEADLINE = 8;
const TIMINGS: Timings = [137, RENEW_DEADLINE, 1];
const WEBHOOKS = path('mutatingwebhookconfigurations', '', PRODUCT);
const FAULTS = {
  down: 'drops each connection',
  slow: 'never answers',
  'not-json': 'answers with no JSON',
  'wrong-review': 'refuses another review',
};

/** `point` sends the stamp's calls to a fault, or with none back to the product. `calls` are `/<fault> <lock>`. */
async function faultyWebhook(scene: Scene) {
  const { url, caBundle, calls } = await serveWebhook(scene);
  const { webhooks } = await api.get(WEBHOOKS);
  const index = webhooks.findIndex(({ name }: Json) => name === 'stamp.lease-handoff.io');
  const point = (fault?: string) => {
    const value = fault ? { url: `${url}/${fault}`, caBundle } : webhooks[index].clientConfig;
    return api.patch(WEBHOOKS, [{ op: 'replace', path: `/webhooks/${index}/clientConfig`, value }]);
  };
  scene.defer(point);
  return { point, calls };
}

labTest('a labelled Lease', async (scene, t) => {
  const { deploy, history, namespace } = scene;
  const leaders = await Promise.all(
    Object.entries(LIBRARIES).map(async ([title, library], index) => {
      const lock = `lock-${index}`;
      const options = { name: `app-${index}`, mode: 'pre-stop', locks: [lock], timings: TIMINGS, drain: 0 };
      const app = await deploy({
        ...options,
        kind: 'Pod',
        image: await library.image(),
        args: electorArgs(options),
      });
      return { title, lock, pod: (await app.settled()).leader };
    }),
  );

  /** Waits until each has renewed for longer than its renew deadline, and checks that it is still in its first term. */
  const allLeadOn = (circumstance: string, reached: (lock: string, pod: Json) => unknown) => {
    const outcomes = leaders.map(async ({ lock, pod }) => {
      const renewedAt = (): number => Date.parse(history.lease(lock).spec.renewTime);
      await until(circumstance, () => reached(lock, pod));
      const from = renewedAt();
      await until(`more renewals of ${lock}`, () => renewedAt() > from + RENEW_DEADLINE * 1000);
      const terms = ['leading', 'lost', 'write-refused'].map((event) => history.logged(pod, event).length);
      assert.deepEqual(terms, [1, 0, 0]);
    });
    return Promise.allSettled(outcomes).then(async () => {
      for (const [index, { title }] of leaders.entries())
        await t.test(`${title} leads on ${circumstance}`, () => outcomes[index]);
    });
  };
  const isStamped = (lock: string, pod: Json): boolean => {
    const { holderIdentity, acquireTime } = history.lease(lock).spec;
    return stampOf(history.lease(lock)) === `${pod.metadata.uid}/${acquireTime}/${holderIdentity}`;
  };

  await allLeadOn('with its stamp', isStamped);
  const { point, calls } = await faultyWebhook(scene);
  for (const [fault, description] of Object.entries(FAULTS)) {
    await point(fault);
    await allLeadOn(`while the webhook ${description}`, async (lock) => {
      // Only a renewal that lacks its stamp is sent to the webhook. Until the switch, the product puts it back.
      const annotations = { 'lease-handoff.io/holder': null };
      if (!stampOf(history.lease(lock)))
        return calls.filter((call) => call === `/${fault} ${lock}`).length > 1;
      await api.patch(path('leases', namespace, lock), { metadata: { annotations } });
      return false;
    });
  }
  await point();
  await allLeadOn('with a new stamp once the webhook is back', isStamped);
});
