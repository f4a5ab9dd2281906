/** A mistyped `on-crash: keep` must not free the lock that it was meant to keep. */
import assert from 'node:assert/strict';
import { callPod, labTest, product, reportOfExit, until } from '../lab/index.ts';

const KEYS = { name: 'lease-handoff.io/onCrash', prefix: 'lease-handoff/on-crash' };
const options = { kind: 'Pod', flags: { 'write-every': '500ms' } } as const;

labTest('a pod with an unknown key keeps its lock in a crash', async ({ deploy, history, namespace }) => {
  const control = await deploy({ ...options, mode: 'after-exit' });
  const crashes = Object.entries(KEYS).map(async ([name, key]) => {
    // Not by `mode`, with which `settled` would wait for a Leader object.
    const patch = ({ metadata }) => {
      metadata.labels['lease-handoff.io/election'] = 'after-exit';
      metadata.annotations[key] = 'keep';
    };
    const { leader } = await (await deploy({ ...options, name, locks: [name], patch })).settled();
    await callPod(leader, '/exit?code=1');
    await until('the report of the crash', () => reportOfExit(history, leader));
  });
  await Promise.all(crashes);

  // Nothing is reported for a pod that is not enrolled. A later release shows that the controller has had its turn.
  await callPod((await control.settled()).leader, '/exit?code=1');
  await until("the release of the control's lock", () => history.releases().length > 0);
  const status = await product.cli(['status', '-n', namespace]);
  await history.catchUp('leases');
  assert.deepEqual(
    Object.keys(KEYS).filter((name) => history.releases(name).length > 0),
    [],
  );
  for (const key of Object.values(KEYS)) assert.ok(status.includes(key), status);
});
