/** Checks that the tests of endings share. */
import assert from 'node:assert/strict';
import type { History, Release } from './history.ts';
import type { Json } from './settings.ts';
import { until } from './wait.ts';

/** Waits for our Event with this reason code, on the lock or on a pod. */
export const reported = (history: History, code: string, kind = 'Lease'): Promise<Json> =>
  until(`an Event [${code}] on a ${kind}`, () =>
    history
      .events()
      .find((event) => event.involvedObject.kind === kind && event.message.endsWith(`[${code}]`)),
  );

/** The first status in which the kubelet says that the pod's app has ended. */
export const reportOfExit = (history: History, pod: Json) =>
  history.changes('pods', pod.metadata.name).find(({ object }) => {
    const app = object.status.containerStatuses?.find(({ name }: Json) => name === 'app');
    return app?.state.terminated ?? app?.lastState.terminated;
  });

/** Asserts that the controller freed the pod's lock, after the kubelet's report. `lag` is from that report, in ms. */
export async function assertReleasedAfterExit(
  history: History,
  pod: Json,
  { heldMs = 0 } = {},
): Promise<Release & { lag: number }> {
  const { identity } = (await until('its first log line', () => history.logged(pod, 'started')[0])).fields;
  const release = await until(`the release of ${identity}`, () =>
    history.releases().find(({ from }) => from === identity),
  );
  const report = await until('the status that shows the exit', () => reportOfExit(history, pod));
  assert.equal(release.by, 'lease-handoff');
  assert.ok(report.revision < release.revision, "The release came before the kubelet's report");
  // Far above the 1 s that is aimed at, and far below the 30 s after which the controller looks again anyway.
  const lag = release.at - report.at;
  assert.ok(lag < heldMs + 10_000, 'The report did not set off the release');
  return { ...release, lag };
}

export async function assertNotReleased(history: History): Promise<void> {
  await history.catchUp('leases');
  assert.deepEqual(history.releases(), []);
  await history.assertOneWriter();
}
