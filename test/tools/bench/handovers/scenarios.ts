/** How leaders are ended, and what is expected then. */
import { CLIENT_GO_TIMINGS, OPENSHIFT_TIMINGS, type Timings } from '../../../lab/elector-manifests.ts';
import { atLeast, atMost, milliseconds, seconds, times, type Verdict } from '../report/report.ts';
import { WAYS, type Way } from './ways.ts';

/** The median of a way, in seconds. */
export type Medians = Record<'newLeader' | 'release' | 'gap', (way: Way) => number>;

export interface Scenario {
  name: string;
  title: string;
  /** What the table shows: that figure of each sample. */
  measure: 'newLeader' | 'gap' | 'signOff';
  ending:
    'delete' | 'evict' | 'crash' | 'node-lost' | 'outage' | { maxSurge: number; maxUnavailable: number };
  replicas: number;
  /** How many seconds a pod needs before its app starts. */
  startUp?: number;
  /** A kube-rbac-proxy runs beside the app. */
  proxy?: boolean;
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

/** Whether the old pod is told to stop, so that it can wait for its successor. */
export const isPlanned = ({ ending }: Scenario): boolean =>
  typeof ending === 'object' || ending === 'delete' || ending === 'evict';

const nameOf = (way: Way): string => (way === 'none' ? 'no label' : WAYS[way].name);

function sooner({ newLeader }: Medians, way: Way, factor: number, ours: Way = 'pre-stop'): Verdict {
  const what = `New leader: how much sooner with ${WAYS[ours].name} than with ${nameOf(way)}`;
  return atLeast(what, newLeader(way) / newLeader(ours), factor, times);
}

function shorter({ gap }: Medians, usual: Way, ours: Way, factor: number): Verdict {
  const what = `Gap: how much shorter with ${nameOf(ours)} than with ${nameOf(usual)}`;
  return atLeast(what, gap(usual) / gap(ours), factor, times);
}

/** One way of ours against its control, with the target for its median gap. */
const against = (usual: Way, ours: Way, factor: number): Pick<Scenario, 'ways' | 'targets'> => ({
  ways: [usual, ours],
  targets: (medians) => [shorter(medians, usual, ours, factor)],
});

const SURGE = { maxSurge: 1, maxUnavailable: 0 };
const MINUTE_TIMINGS: Timings = [60, 40, 15];
export const OUTAGE_SECONDS = 45;

const oneReplica = {
  measure: 'gap',
  replicas: 1,
  timings: CLIENT_GO_TIMINGS,
  drain: 0,
  handovers: 9,
} as const;
const twoReplicas = { measure: 'newLeader', replicas: 2, handovers: 9 } as const;
const lostNode = { ...oneReplica, title: 'Its node is lost', ending: 'node-lost', handovers: 3 } as const;
const outage = {
  ...oneReplica,
  title: `The API server is away for ${OUTAGE_SECONDS} s, counted from its return`,
  ending: 'outage',
} as const;
const crash = { ...oneReplica, ending: 'crash', handovers: 7 } as const;

export const LOST_NODE: Scenario[] = [
  {
    ...lostNode,
    name: 'node-lost',
    ways: ['none', 'enabled'],
    targets: (medians) => [
      shorter(medians, 'none', 'enabled', 15),
      atMost(
        'Gap: how much longer than the lease',
        medians.gap('enabled') - CLIENT_GO_TIMINGS[0],
        10,
        seconds,
      ),
    ],
  },
  { ...lostNode, name: 'node-lost-long', timings: MINUTE_TIMINGS, ...against('none', 'enabled', 6) },
];

export const OUTAGE: Scenario[] = [
  { ...outage, name: 'outage', ...against('none', 'enabled', 2) },
  { ...outage, name: 'outage-long', timings: [35, 30, 5], ...against('none', 'enabled', 4) },
];

/** These time the kubelet's report of an exit, a fraction of a second that a busy machine stretches. */
export const EXITS: Scenario[] = [
  {
    ...oneReplica,
    name: 'wait-exit',
    title: 'Surge rollout, no drain',
    ending: SURGE,
    timings: MINUTE_TIMINGS,
    ...against('on-cancel', 'enabled', 100),
  },
  {
    ...oneReplica,
    name: 'wait-slow-start',
    title: 'Evicted, and the replacement needs 20 s',
    ending: 'evict',
    startUp: 20,
    ...against('on-cancel', 'enabled', 75),
  },
  {
    ...oneReplica,
    name: 'sign-off',
    title: 'Surge rollout, no drain',
    measure: 'signOff',
    ending: SURGE,
    ways: ['enabled', 'slow-teardown'],
  },
];

export const OTHERS: Scenario[] = [
  {
    ...oneReplica,
    name: 'wait-exit-short',
    title: 'Surge rollout, 3 s drain',
    ending: SURGE,
    drain: 3,
    // The release comes about when the successor's first sleep ends. It just makes that try or just misses it, so the
    // control's gaps fall into two heaps. The median of 9 is off by 0.6 s as a rule, and that of 61 by 0.2 s.
    more: { 'on-cancel': 61, enabled: 21 },
    ...against('on-cancel', 'enabled', 3),
  },
  { ...crash, name: 'crash', title: 'Crash', ways: ['none', 'enabled'] },
  {
    ...crash,
    name: 'crash-proxy',
    title: 'Crash beside a proxy',
    proxy: true,
    ...against('none', 'enabled', 4),
  },
  {
    ...oneReplica,
    name: 'wait-surge',
    title: 'Surge rollout, 10 s drain',
    ending: SURGE,
    timings: OPENSHIFT_TIMINGS,
    drain: 10,
    ...against('on-cancel', 'pre-stop-wait', 100),
  },
  {
    ...oneReplica,
    name: 'wait-standby',
    title: 'Leader of two replicas deleted, no drain',
    ending: 'delete',
    replicas: 2,
    ...against('on-cancel', 'pre-stop-wait', 3),
  },
  {
    ...twoReplicas,
    name: 'delete',
    title: 'Leader deleted, 10 s drain',
    ending: 'delete',
    timings: CLIENT_GO_TIMINGS,
    drain: 10,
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
    ...twoReplicas,
    name: 'long-lease',
    title: 'Leader deleted, 10 s drain',
    ending: 'delete',
    timings: OPENSHIFT_TIMINGS,
    drain: 10,
    ways: ['none', 'on-cancel', 'pre-stop', 'uuid'],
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
    ...twoReplicas,
    name: 'no-drain',
    title: 'Leader deleted, no drain',
    ending: 'delete',
    timings: CLIENT_GO_TIMINGS,
    drain: 0,
    ways: ['on-cancel', 'after-exit'],
    targets: ({ newLeader }) => [
      atMost(
        'New leader: how much later with after-exit than with ReleaseOnCancel',
        newLeader('after-exit') - newLeader('on-cancel'),
        1,
        seconds,
      ),
    ],
  },
];

export const SCENARIOS = [...LOST_NODE, ...OUTAGE, ...EXITS, ...OTHERS];
