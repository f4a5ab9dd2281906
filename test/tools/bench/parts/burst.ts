/** Many leaders deleted at once, as in a node's drain, against one at a time. */
import { Handover } from '../../../lab/handover.ts';
import { deletePod, isReady, sleep, until, type Scene } from '../../../lab/index.ts';
import { openBenchScene, type Part } from '../part.ts';
import { atLeast, atMost, count, seconds } from '../report/report.ts';
import { hasStamps } from '../stamps.ts';
import { median, most } from '../statistics.ts';

const SINGLES = 3;
const GAP_MS = 1500;
const WAIT = { every: 500, timeout: 120_000 };

/** Each lock gets a leader of the same name. One pod stands by for all, so that each handover has a successor. */
async function elect({ deploy, history }: Scene, locks: string[]): Promise<void> {
  // The lease outlasts the wait, so only a release moves a lock.
  const common = { kind: 'Pod', timings: [137, 107, 2], flags: { 'write-every': '1s' } } as const;
  await Promise.all(locks.map((name) => deploy({ ...common, name, locks: [name], mode: 'pre-stop' })));
  const leading = (): number =>
    history.current('pods').filter((pod) => isReady(pod) && hasStamps(history, pod)).length;
  await until('every pod to lead', () => leading() === locks.length, WAIT);
  await (await deploy({ ...common, name: 'standby', locks, drain: 0 })).ready();
}

async function deleteAtOnce({ history }: Scene, locks: string[]): Promise<Handover[]> {
  const leaders = history.current('pods').filter(({ metadata }) => locks.includes(metadata.name));
  const handovers = leaders.map((leader) => new Handover(history, leader, leader.metadata.name));
  await Promise.all(leaders.map((leader) => deletePod(leader)));
  return handovers;
}

const releasedBy = (handovers: Handover[], manager: string): number =>
  handovers.filter((handover) => handover.release()?.by === manager).length;

function row(name: string, handovers: Handover[]): string[] {
  const waits = handovers.flatMap((handover) => {
    const release = handover.release();
    return release ? (release.at - handover.startedAt) / 1000 : [];
  });
  return [
    name,
    count(handovers.length),
    count(releasedBy(handovers, 'lease-handoff-shim')),
    count(releasedBy(handovers, 'lease-handoff')),
    `${seconds(median(waits))} (${seconds(most(waits))})`,
  ];
}

export const burst: Part = {
  name: 'burst',
  async run({ quick, log }) {
    await using scene = await openBenchScene('burst');
    const names = (prefix: string, length: number): string[] =>
      Array.from({ length }, (_, i) => `${prefix}-${i}`);
    const [alone, together] = [names('one', quick ? 1 : SINGLES), names('many', quick ? 3 : 30)];
    await elect(scene, [...alone, ...together]);
    // A lock that nobody frees is a result, which the verdict shows.
    const finish = (handovers: Handover[]): Promise<unknown> =>
      Promise.all(
        handovers.map((handover) =>
          handover.finished(WAIT).catch((error: Error) => {
            if (handover.release()) throw error;
            log(error.message);
          }),
        ),
      );

    const singles: Handover[] = [];
    for (const lock of alone) {
      await sleep(GAP_MS);
      singles.push(...(await deleteAtOnce(scene, [lock])));
    }
    await finish(singles);
    await sleep(GAP_MS);
    const many = await deleteAtOnce(scene, together);
    await finish(many);

    const overlapped = [...singles, ...many].filter((handover) => handover.overlaps() > 0);
    return {
      table: [
        ['Deleted', 'Leaders', 'Released by the hook', 'Released after exit', 'Release: median (worst)'],
        row('One at a time', singles),
        row('All at once', many),
      ],
      verdicts: [
        atLeast(
          `Locks released by the hook, of ${many.length} whose leaders were deleted at once`,
          releasedBy(many, 'lease-handoff-shim'),
          many.length,
          count,
        ),
        atMost('Handovers with two writers', overlapped.length, 0, count),
      ],
    };
  },
};
