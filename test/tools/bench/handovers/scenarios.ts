/** How leaders are ended, and what is expected then. */
import { CLIENT_GO_TIMINGS, OPENSHIFT_TIMINGS, type Timings } from '../../../lab/elector-manifests.ts';
import { atLeast, atMost, milliseconds, seconds, times, type Verdict } from '../report/report.ts';
import { WAYS, type Way } from './ways.ts';

/** The median of a way, in seconds. */
export type Medians = Record<'newLeader' | 'release' | 'gap', (way: Way) => number>;

export interface Scenario {
  name: string;
  title: string;
  /** What the table shows: the time from the end's cause to a new leader, or the gap between the two leaders' writes. */
  measure: 'newLeader' | 'gap';
  ending: 'delete' | 'evict' | 'crash' | { maxSurge: number; maxUnavailable: number };
  replicas: number;
  /** How many seconds a pod needs before its app starts. */
  startUp?: number;
  timings: Timings;
  drain: number;
  ways: Way[];
  /** For each way. */
  handovers: number;
  /** The ways that get more, and how many. */
  more?: Partial<Record<Way, number>>;
  targets?: (medians: Medians) => Verdict[];
}

export const handoversOf = ({ handovers, more }: Scenario, way: Way): number => more?.[way] ?? handovers;

function sooner({ newLeader }: Medians, way: Way, factor: number, ours: Way = 'pre-stop'): Verdict {
  const what = `New leader: how much sooner with ${WAYS[ours].name} than with ${way === 'none' ? 'no label' : WAYS[way].name}`;
  return atLeast(what, newLeader(way) / newLeader(ours), factor, times);
}

/** One way of ours against ReleaseOnCancel, with the target for its median gap. */
function against(ours: Way, factor: number): Pick<Scenario, 'ways' | 'targets'> {
  const what = `Gap: how much shorter with ${WAYS[ours].name} than with ReleaseOnCancel`;
  return {
    ways: ['on-cancel', ours],
    targets: ({ gap }) => [atLeast(what, gap('on-cancel') / gap(ours), factor, times)],
  };
}

const HANDOVERS = 9;
const SURGE = { maxSurge: 1, maxUnavailable: 0 };
const rollout = { replicas: 1, timings: OPENSHIFT_TIMINGS, drain: 10 };

type Case = Omit<Scenario, 'measure' | 'handovers'>;

const GAPS: Case[] = [
  {
    name: 'wait-surge',
    title: 'Surge rollout of one replica, 10 s drain',
    ending: SURGE,
    ...rollout,
    ...against('pre-stop-wait', 100),
  },
  {
    name: 'wait-exit',
    title: 'Surge rollout of one replica, no drain',
    ending: SURGE,
    replicas: 1,
    timings: [60, 40, 15],
    drain: 0,
    ...against('after-exit-wait', 25),
  },
  {
    name: 'wait-exit-short',
    title: 'Surge rollout of one replica, 3 s drain',
    ending: SURGE,
    replicas: 1,
    timings: CLIENT_GO_TIMINGS,
    drain: 3,
    ...against('after-exit-wait', 3),
  },
  {
    name: 'wait-slow-start',
    title: 'One replica deleted, 20 s to start, no drain',
    ending: 'delete',
    replicas: 1,
    startUp: 20,
    timings: CLIENT_GO_TIMINGS,
    drain: 0,
    ...against('pre-stop-wait', 75),
  },
  {
    name: 'wait-standby',
    title: 'Leader of two replicas deleted, no drain',
    ending: 'delete',
    replicas: 2,
    timings: CLIENT_GO_TIMINGS,
    drain: 0,
    ...against('pre-stop-wait', 3),
  },
  {
    name: 'wait-node-drain',
    title: 'One replica evicted, 3 s drain',
    ending: 'evict',
    replicas: 1,
    timings: CLIENT_GO_TIMINGS,
    drain: 3,
    ways: ['on-cancel', 'pre-stop-wait'],
  },
];

const NEW_LEADERS: Case[] = [
  {
    name: 'delete',
    title: 'Leader deleted, 10 s drain',
    ending: 'delete',
    timings: CLIENT_GO_TIMINGS,
    drain: 10,
    replicas: 2,
    ways: ['none', 'on-cancel', 'clear', 'after-exit', 'pre-stop', 'uuid'],
    targets: (medians) => {
      const [ours, naive] = [medians.release('pre-stop'), medians.release('clear')];
      const release = atMost('Delete to release with pre-stop', ours * 1000, 400, milliseconds);
      return [
        sooner(medians, 'none', 12),
        sooner(medians, 'on-cancel', 5),
        { ...release, measured: `${release.measured}, ${times(ours / naive)} a preStop with no fence` },
        sooner(medians, 'none', 10, 'uuid'),
      ];
    },
  },
  {
    name: 'long-lease',
    title: 'Leader deleted, 10 s drain',
    ending: 'delete',
    timings: OPENSHIFT_TIMINGS,
    drain: 10,
    replicas: 2,
    ways: ['none', 'on-cancel', 'after-exit', 'pre-stop', 'uuid'],
    // A late release waits 0 to 57 s for a candidate's next try. The median of a few such waits is mostly chance.
    more: { 'on-cancel': 21, 'pre-stop': 21, uuid: 21 },
    targets: (medians) => [
      sooner(medians, 'none', 60),
      sooner(medians, 'on-cancel', 10),
      // Here the replacement takes the lock as a rule. At short timings, a standby's random sleep would drown the difference.
      atMost(
        'New leader: how long with a bare UUID for a holder, against a named one',
        medians.newLeader('uuid') / medians.newLeader('pre-stop'),
        1.2,
        times,
      ),
    ],
  },
  {
    name: 'no-drain',
    title: 'Leader deleted, no drain',
    ending: 'delete',
    timings: CLIENT_GO_TIMINGS,
    drain: 0,
    ways: ['none', 'on-cancel', 'after-exit', 'pre-stop'],
    replicas: 2,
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
    ending: SURGE,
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
    replicas: 2,
  },
];

export const SCENARIOS: Scenario[] = [
  ...GAPS.map((each) => ({ ...each, measure: 'gap' as const, handovers: HANDOVERS })),
  ...NEW_LEADERS.map((each) => ({ ...each, measure: 'newLeader' as const, handovers: HANDOVERS })),
];
