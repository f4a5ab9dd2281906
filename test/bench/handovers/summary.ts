/** From the handovers of one scenario to its report. */
import { atLeast, atMost, count, seconds, type Report, type Series } from '../report/report.ts';
import { median, most } from '../statistics.ts';
import type { Scenario } from './scenarios.ts';
import { WAYS, type Way } from './ways.ts';

/** Times are seconds from the end's cause. */
export interface Sample {
  way: Way;
  newLeader: number;
  /** Absent if the lock expired. */
  release?: number;
  byHook: boolean;
  twoWriters: boolean;
}

export function summarise(scenario: Scenario, samples: Sample[]): Report {
  const of = (way: Way): Sample[] => samples.filter((sample) => sample.way === way);
  const newLeader = (way: Way): number[] => of(way).map((sample) => sample.newLeader);
  const release = (way: Way): number[] => of(way).flatMap((sample) => sample.release ?? []);
  const overlapped = (way: Way): number => of(way).filter((sample) => sample.twoWriters).length;
  const spread = (values: number[]): string =>
    values.length > 0 ? `${seconds(median(values))} (${seconds(most(values))})` : 'none';

  const rows = scenario.ways.map((way) => {
    const hooks = way === 'pre-stop' ? `, ${of(way).filter(({ byHook }) => byHook).length} by the hook` : '';
    const releases = release(way).length;
    const partly = releases > 0 && releases < of(way).length ? `, in ${releases} of them` : '';
    return [
      WAYS[way].name,
      `${of(way).length}${hooks}`,
      spread(newLeader(way)),
      spread(release(way)) + partly,
      `${overlapped(way)}`,
    ];
  });
  const series = scenario.ways.map((way): Series => {
    const kind = WAYS[way].options.mode ? 'product' : 'alternative';
    return { name: WAYS[way].name, kind: overlapped(way) > 0 ? 'unsafe' : kind, seconds: newLeader(way) };
  });
  const targets = scenario.targets?.({
    newLeader: (way) => median(newLeader(way)),
    // A lock that was never released must count against its way.
    release: (way) => median(of(way).map((sample) => sample.release ?? sample.newLeader)),
  });
  const planned = scenario.handovers * scenario.ways.length;
  const finished = atLeast('Handovers that finished', samples.length, planned, count);
  return {
    table: [
      ['Way', 'Handovers', 'New leader: median (worst)', 'Release: median (worst)', 'Two writers'],
      ...rows,
    ],
    verdicts: [
      ...(targets ?? []),
      atMost(
        'Labelled handovers with two writers',
        overlapped('pre-stop') + overlapped('after-exit'),
        0,
        count,
      ),
      // The medians of what happened to finish could flatter anyone.
      ...(finished.met ? [] : [finished]),
    ],
    plot: { title: `${scenario.title}, ${scenario.timings.join('/')} s`, series },
  };
}
