/** How leaders are ended, and what is expected then. */
import { CLIENT_GO_TIMINGS, OPENSHIFT_TIMINGS, type Timings } from '../../lab/elector-manifests.ts';
import { atLeast, atMost, milliseconds, seconds, times, type Verdict } from '../report/report.ts';
import { WAYS, type Way } from './ways.ts';

/** The median of a way, in seconds. */
export type Medians = Record<'newLeader' | 'release', (way: Way) => number>;

export interface Scenario {
  name: string;
  title: string;
  ending: 'delete' | 'crash' | { maxSurge: number; maxUnavailable: number };
  timings: Timings;
  drain: number;
  ways: Way[];
  /** For each way. */
  handovers: number;
  targets?: (medians: Medians) => Verdict[];
}

function sooner({ newLeader }: Medians, way: Way, factor: number): Verdict {
  const what = `New leader: how much sooner with pre-stop than with ${way === 'none' ? 'no label' : WAYS[way].name}`;
  return atLeast(what, newLeader(way) / newLeader('pre-stop'), factor, times);
}

const rollout = { timings: OPENSHIFT_TIMINGS, drain: 10, handovers: 5 };

export const SCENARIOS: Scenario[] = [
  {
    name: 'delete',
    title: 'Leader deleted, 10 s drain',
    ending: 'delete',
    timings: CLIENT_GO_TIMINGS,
    drain: 10,
    ways: ['none', 'on-cancel', 'clear', 'after-exit', 'pre-stop'],
    handovers: 9,
    targets: (medians) => {
      const [ours, naive] = [medians.release('pre-stop'), medians.release('clear')];
      const release = atMost('Delete to release with pre-stop', ours * 1000, 400, milliseconds);
      return [
        sooner(medians, 'none', 12),
        sooner(medians, 'on-cancel', 5),
        { ...release, measured: `${release.measured}, ${times(ours / naive)} a preStop with no fence` },
      ];
    },
  },
  {
    name: 'long-lease',
    title: 'Leader deleted, 10 s drain',
    ending: 'delete',
    timings: OPENSHIFT_TIMINGS,
    drain: 10,
    ways: ['none', 'on-cancel', 'after-exit', 'pre-stop'],
    // A late release waits 0 to 57 s for a candidate's next try. The median of a few such waits is mostly chance.
    handovers: 21,
    targets: (medians) => [sooner(medians, 'none', 60), sooner(medians, 'on-cancel', 10)],
  },
  {
    name: 'no-drain',
    title: 'Leader deleted, no drain',
    ending: 'delete',
    timings: CLIENT_GO_TIMINGS,
    drain: 0,
    ways: ['none', 'on-cancel', 'after-exit', 'pre-stop'],
    handovers: 7,
    targets: ({ newLeader }) => [
      atMost(
        'New leader: how much later with after-exit than with ReleaseOnCancel',
        newLeader('after-exit') - newLeader('on-cancel'),
        1,
        seconds,
      ),
    ],
  },
  {
    name: 'surge',
    title: 'Surge rollout of one replica, 10 s drain',
    ending: { maxSurge: 1, maxUnavailable: 0 },
    ways: ['on-cancel', 'after-exit', 'pre-stop'],
    ...rollout,
  },
  {
    name: 'no-surge',
    title: 'Rollout of one replica with maxSurge: 0, 10 s drain',
    ending: { maxSurge: 0, maxUnavailable: 1 },
    ways: ['on-cancel', 'after-exit', 'pre-stop'],
    ...rollout,
  },
  {
    name: 'crash',
    title: 'Leader crashes',
    ending: 'crash',
    timings: CLIENT_GO_TIMINGS,
    drain: 0,
    ways: ['on-cancel', 'after-exit', 'pre-stop'],
    handovers: 5,
  },
];
