/** What docs/electors.md says of each library, and the handovers that check it. */
import assert from 'node:assert/strict';
import type { TestContext } from 'node:test';
import { appImage } from '../apps/images.ts';
import { electorImage, FENCE_POLICY, type ElectorOptions, type Scene, type Timings } from '../lab/index.ts';
import { allStarted, deployPair, stop } from './pair.ts';
import {
  assertReleasedAfterExit,
  exitReport,
  LockTimeline,
  logged,
  measure,
  nextPoll,
  SLACK,
} from './timeline.ts';

export interface Library {
  image: () => Promise<string>;
  /** The release write that the controller must choose by itself. */
  clear: 'blank' | 'remove';
  /** When a fenced leader learns that it has lost the lock. */
  loses: 'at-next-renewal' | 'at-renew-deadline';
  /** The log line that says so, if it is not the app's `lost`. The app then drains to the end. */
  lossInShutdown?: string;
  /** As a leader it takes a blank lock back and works on, so with `wait` its lock is offered. */
  offers?: true;
  /** As a standby it tries for an offered lock. */
  asks?: true;
  /** It frees the lock itself before it exits, unless that is offered. */
  releases?: true;
}

export const LIBRARIES = {
  'client-go': {
    image: () => electorImage(),
    clear: 'blank',
    loses: 'at-renew-deadline',
    offers: true,
    asks: true,
  },
  'client-go 0.38 with Recovery': {
    image: () => appImage('client-go-recovery'),
    clear: 'blank',
    loses: 'at-next-renewal',
    offers: true,
    asks: true,
  },
  'client-go 0.38 with ReleaseOnCancel': {
    image: () => appImage('client-go-release-on-cancel'),
    clear: 'blank',
    loses: 'at-renew-deadline',
    offers: true,
    asks: true,
    releases: true,
  },
  'controller-runtime': {
    image: () => appImage('controller-runtime'),
    clear: 'blank',
    loses: 'at-renew-deadline',
    lossInShutdown: 'error received after stop sequence was engaged',
    offers: true,
    asks: true,
  },
  'the official Java client': {
    image: () => appImage('java-official'),
    clear: 'remove',
    loses: 'at-renew-deadline',
  },
  fabric8: { image: () => appImage('java-fabric8'), clear: 'blank', loses: 'at-next-renewal', asks: true },
  'the Python client': {
    image: () => appImage('python'),
    clear: 'remove',
    loses: 'at-renew-deadline',
    asks: true,
  },
} satisfies Record<string, Library>;

const RENEW_DEADLINE = 15;
/** The lock outlasts the test, and the drain outlasts the renew deadline. */
export const TIMINGS: Timings = [137, RENEW_DEADLINE, 1];
const LONG_DRAIN = 27;

const HOLDER_AFTER = { blank: '', remove: undefined };

/** The standby leads while the old leader still runs and tries to write. */
export async function handOverBeforeStop(library: Library, scene: Scene, t: TestContext): Promise<void> {
  const { history } = scene;
  const options = { mode: 'pre-stop', image: await library.image(), timings: TIMINGS, drain: LONG_DRAIN };
  const { leader, next } = await deployPair(scene, options);
  const lock = new LockTimeline(history);
  await allStarted();
  await lock.renewed(2);

  const deleted = await stop(leader);
  const release = await lock.released();
  assert.equal(history.releases()[0]?.by, 'lease-handoff-shim');
  assert.equal(release.record.holderIdentity, HOLDER_AFTER[library.clear]);
  const takeover = await lock.takenOver();
  measure(t, 'delete to release', [deleted, release]);
  measure(t, 'release to new holder', [release, takeover], { atMost: nextPoll(TIMINGS) + SLACK });
  await next.leader();
  await exitReport(history, leader);
  await history.assertOneWriter();

  const loss = await logged(history, leader, library.lossInShutdown ?? 'lost');
  const early = library.loses === 'at-next-renewal';
  const bounds = early ? { atMost: RENEW_DEADLINE * 0.6 } : { atLeast: RENEW_DEADLINE * 0.6 };
  measure(t, 'release to the old leader noticing', [release, loss], bounds);
  const refusals = history.logged(leader, 'write-refused');
  // One that notices early may have ended before its next write.
  assert.ok(early || refusals.some(({ text }) => text.includes(FENCE_POLICY)), 'The fence refused no write');
  if (library.lossInShutdown) {
    const exit = await logged(history, leader, 'exit');
    measure(t, 'delete to exit', [deleted, exit], { atLeast: LONG_DRAIN });
    assert.equal(exit.fields.code, 0);
  }
}

/** The old leader drains undisturbed, and then the standby leads. */
export async function handOverAfterExit(library: Library, scene: Scene, t: TestContext): Promise<void> {
  const { release, takeover } = await stopAndRelease(library, scene, t);
  assert.equal(release.record.holderIdentity, HOLDER_AFTER[library.clear]);
  measure(t, 'release to new holder', [release, takeover], { atMost: nextPoll(TIMINGS) + SLACK });
}

/** With the write that the controller would not choose, only the official Java client waits for an expiry. */
export async function handOverWithOtherWrite(library: Library, scene: Scene, t: TestContext): Promise<void> {
  const clear = library.clear === 'blank' ? 'remove' : 'blank';
  const waits = library === LIBRARIES['the official Java client'];
  const timings: Timings = waits ? [25, RENEW_DEADLINE, 1] : TIMINGS;
  const { release, takeover } = await stopAndRelease(library, scene, t, { annotations: { clear }, timings });
  assert.equal(release.record.holderIdentity, HOLDER_AFTER[clear]);
  const bounds = waits ? { atLeast: timings[0] - 2 } : { atMost: nextPoll(timings) + SLACK };
  measure(t, 'release to new holder', [release, takeover], bounds);
}

async function stopAndRelease(library: Library, scene: Scene, t: TestContext, more: ElectorOptions = {}) {
  const { history } = scene;
  const options = { mode: 'after-exit', image: await library.image(), timings: TIMINGS, drain: 2, ...more };
  const { leader, next } = await deployPair(scene, options);
  const lock = new LockTimeline(history);
  await lock.renewed(2);

  await stop(leader);
  const report = await exitReport(history, leader);
  const release = await (library.releases ? lock.released() : assertReleasedAfterExit(t, report, lock));
  const takeover = await lock.takenOver();
  await next.leader();
  await history.assertOneWriter();
  assert.deepEqual(
    history.releases().map(({ by }) => by),
    [library.releases ? 'elector' : 'lease-handoff'],
  );
  assert.equal(history.fenced(leader), undefined);
  return { release, takeover };
}
