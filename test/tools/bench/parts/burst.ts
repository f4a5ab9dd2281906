/** Many leaders deleted at once, as in a node's drain, against one at a time. */
import { Handover } from '../../../lab/handover.ts';
import { deletePod, isReady, sleep, until, type Scene } from '../../../lab/index.ts';
import { openBenchScene, type Part, type Settings } from '../part.ts';
import { atLeast, atMost, count, seconds } from '../report/report.ts';
import { hasStamps } from '../stamps.ts';
import { least, median, most } from '../statistics.ts';

const SINGLES = 3;
const RUNS = 3;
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

/** A lock that nobody frees is a result, which the verdict shows. */
async function finish(handovers: Handover[], log: Settings['log']): Promise<void> {
  await Promise.all(
    handovers.map((handover) =>
      handover.finished(WAIT).catch((error: Error) => {
        if (handover.release()) throw error;
        log(error.message);
      }),
    ),
  );
}

/** Elects new leaders, and deletes some of them one at a time and then the rest at once. */
async function runOnce(
  counts: Record<'alone' | 'together', number>,
  log: Settings['log'],
): Promise<Record<'singles' | 'many', Handover[]>> {
  await using scene = await openBenchScene('burst');
  const names = (prefix: string, length: number): string[] =>
    Array.from({ length }, (_, i) => `${prefix}-${i}`);
  const [alone, together] = [names('one', counts.alone), names('many', counts.together)];
  await elect(scene, [...alone, ...together]);

  const singles: Handover[] = [];
  for (const lock of alone) {
    await sleep(GAP_MS);
    singles.push(...(await deleteAtOnce(scene, [lock])));
  }
  await finish(singles, log);
  await sleep(GAP_MS);
  const many = await deleteAtOnce(scene, together);
  await finish(many, log);
  await until('the leaders to be gone', () => many.every((handover) => handover.removal()), WAIT);
  return { singles, many };
}

export const burst: Part = {
  name: 'burst',
  async run({ quick, log }) {
    const [alone, together] = quick ? [1, 3] : [SINGLES, 30];
    const { singles, many: first } = await runOnce({ alone, together }, log);
    const runs = [first];
    while (runs.length < RUNS) runs.push((await runOnce({ alone: 0, together }, log)).many);

    const byHook = runs.map((many) => releasedBy(many, 'lease-handoff-shim'));
    const what = `Locks released before SIGTERM, of ${together} whose leaders were deleted at once, in ${RUNS} runs in a row`;
    const overlapped = [singles, ...runs].flat().filter((handover) => handover.overlaps() > 0);
    return {
      table: [
        [
          'Deleted',
          'Leaders',
          'Released by the hook',
          'Released by the controller',
          'Release: median (worst)',
        ],
        row('One at a time', singles),
        ...runs.map((many, i) => row(`All at once, run ${i + 1}`, many)),
      ],
      verdicts: [
        { ...atLeast(what, least(byHook), together, count), measured: byHook.join(', ') },
        atMost('Handovers with two writers', overlapped.length, 0, count),
      ],
    };
  },
};
