/** From the handovers of one scenario to its report. */
import { atLeast, atMost, count, seconds, type Report, type Series } from '../report/report.ts';
import { median, most } from '../statistics.ts';
import type { Sample } from './sample.ts';
import { handoversOf, isPlanned, type Scenario } from './scenarios.ts';
import { isHooked, isOurs, waits, WAYS, type Way } from './ways.ts';

type Of = (way: Way) => Sample[];

export const planned = (scenario: Scenario): number =>
  scenario.ways.reduce((sum, way) => sum + handoversOf(scenario, way), 0);

const spread = (values: number[]): string =>
  values.length > 0 ? `${seconds(median(values))} (${seconds(most(values))})` : 'none';

const tally = (samples: Sample[], what: 'byHook' | 'offered' | 'twoWriters' | 'backingOff'): number =>
  samples.filter((sample) => sample[what]).length;

type Time = Scenario['measure'] | 'release' | 'takeover' | 'gone' | 'report';

const valuesOf = (samples: Sample[], what: Time): number[] => samples.flatMap((sample) => sample[what] ?? []);

function newLeaderTable({ ways }: Scenario, of: Of): string[][] {
  const rows = ways.map((way) => {
    const hooks = isHooked(way) ? `, ${tally(of(way), 'byHook')} by the hook` : '';
    const releases = valuesOf(of(way), 'release');
    const partly =
      releases.length > 0 && releases.length < of(way).length ? `, in ${releases.length} of them` : '';
    return [
      WAYS[way].name,
      `${of(way).length}${hooks}`,
      spread(valuesOf(of(way), 'newLeader')),
      spread(releases) + partly,
      `${tally(of(way), 'twoWriters')}`,
    ];
  });
  return [
    ['Way', 'Handovers', 'New leader: median (worst)', 'Release: median (worst)', 'Two writers'],
    ...rows,
  ];
}

/** The first way is the one without `wait`. */
function plannedTable({ ways }: Scenario, of: Of): string[][] {
  const [usual = NaN] = ways.map((way) => median(valuesOf(of(way), 'gone')));
  const rows = ways.map((way) => {
    const gone = valuesOf(of(way), 'gone');
    const longer = median(gone) - usual;
    return [
      WAYS[way].name,
      `${of(way).length}${waits(way) ? `, ${tally(of(way), 'offered')} offered` : ''}`,
      spread(valuesOf(of(way), 'gap')),
      spread(valuesOf(of(way), 'takeover')),
      spread(gone) +
        (waits(way) ? `, ${seconds(Math.abs(longer))} ${longer < 0 ? 'shorter' : 'longer'}` : ''),
      `${tally(of(way), 'twoWriters')}`,
    ];
  });
  return [
    [
      'Way',
      'Handovers',
      'Gap: median (worst)',
      "Successor's write",
      'Until the old pod is gone',
      'Two writers',
    ],
    ...rows,
  ];
}

function outageNote(samples: Sample[]): string {
  const report = spread(valuesOf(samples, 'report'));
  return `kubelet's report after ${report}, ${tally(samples, 'backingOff')} in CrashLoopBackOff`;
}

function faultTable({ ways, ending }: Scenario, of: Of): string[][] {
  const rows = ways.map((way) => [
    WAYS[way].name,
    `${of(way).length}`,
    spread(valuesOf(of(way), 'gap')),
    `${tally(of(way), 'twoWriters')}`,
    ending === 'outage' ? outageNote(of(way)) : '',
  ]);
  return [['Way', 'Handovers', 'Gap: median (worst)', 'Two writers', 'Note'], ...rows];
}

const gapTable = (scenario: Scenario, of: Of): string[][] =>
  (isPlanned(scenario) ? plannedTable : faultTable)(scenario, of);

function signOffTable({ ways }: Scenario, of: Of): string[][] {
  const rows = ways.map((way) => [
    WAYS[way].name,
    `${of(way).length}, ${tally(of(way), 'offered')} offered`,
    spread(valuesOf(of(way), 'signOff')),
    spread(valuesOf(of(way), 'report')),
    spread(of(way).map(({ signOff, report }) => signOff - report)),
    spread(valuesOf(of(way), 'gap')),
  ]);
  const figures = ['Exit to sign-off', "Exit to the kubelet's report", 'Report to sign-off', 'Whole gap'];
  return [['Way', 'Handovers', ...figures.map((figure) => `${figure}: median (worst)`)], ...rows];
}

const MEASURES = {
  newLeader: { name: 'New leader', table: newLeaderTable },
  gap: { name: 'Gap', table: gapTable },
  signOff: { name: 'Exit to sign-off', table: signOffTable },
};

export function summarise(scenario: Scenario, samples: Sample[]): Report {
  const of: Of = (way) => samples.filter((sample) => sample.way === way);
  const { name, table } = MEASURES[scenario.measure];
  const series = scenario.ways.map((way): Series => {
    const kind = isOurs(way) ? 'product' : 'alternative';
    return {
      name: WAYS[way].name,
      kind: tally(of(way), 'twoWriters') > 0 ? 'unsafe' : kind,
      seconds: valuesOf(of(way), scenario.measure),
    };
  });
  const targets = scenario.targets?.({
    newLeader: (way) => median(valuesOf(of(way), 'newLeader')),
    gap: (way) => median(valuesOf(of(way), 'gap')),
    // A lock that was never released must count against its way.
    release: (way) => median(of(way).map((sample) => sample.release ?? sample.newLeader)),
  });
  const ours = samples.filter(({ way }) => isOurs(way));
  const finished = atLeast('Handovers that finished', samples.length, planned(scenario), count);
  return {
    table: table(scenario, of),
    verdicts: [
      ...(targets ?? []),
      atMost('Labelled handovers with two writers', tally(ours, 'twoWriters'), 0, count),
      // The medians of what happened to finish could flatter anyone.
      ...(finished.met ? [] : [finished]),
    ],
    plot: { title: `${name}. ${scenario.title}, ${scenario.timings.join('/')} s`, series },
  };
}
