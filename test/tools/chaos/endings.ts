/** The ways to end a leader. */
import { api, callPod, deletePod, evictPod, podPath, signalContainer, type Json } from '../../lab/index.ts';
import { BESIDE_PROXY, FORCED } from './check/facts.ts';
import type { Election } from './election.ts';
import { harm, HARMS, pidsOf, type Harm } from './processes.ts';
import type { Step } from './recorder.ts';
import type { Shims } from './shims.ts';
import type { Companion } from './sidecars.ts';
import { waitOf } from './workloads.ts';

export interface Target {
  leader: Json;
  /** Waits for the next leader. */
  replaced: () => Promise<void>;
  election: Election;
  shims: Shims;
}

export interface EndingKind {
  /** How often it comes up. Those that wait for an expiry, or replace both pods, are rare. */
  weight: number;
  /** If it does not apply, the next is dealt. */
  applies?: (target: Target) => boolean;
  /** Whether it ends the standby too. */
  all?: boolean;
  /** Whether the pod stays, so that nobody may delete it. */
  keepsPod?: boolean;
  /** Gives another name if it came out differently. */
  run: (target: Target) => Promise<unknown>;
}

const FROZEN_MS = 3000;

const hasShim = ({ leader }: Target): boolean => leader.spec.initContainers !== undefined;
const waits = (target: Target): boolean => hasShim(target) && waitOf(target.election.workload) > 0;
const marks = (target: Target): boolean => hasShim(target) && !waits(target);
const hasStandby = ({ election }: Target): boolean => election.standbys().length > 0;
/** From the third restart on, the kubelet's back-off would leave the election without a standby. */
const isFresh = (pod: Json): boolean => pod.status.containerStatuses[0].restartCount < 2;
const restartsSoon = ({ leader }: Target): boolean => isFresh(leader);

const crashBeside = (sidecar: Companion | undefined): EndingKind => ({
  weight: 16,
  keepsPod: true,
  applies: (target) => target.election.workload.sidecar === sidecar && restartsSoon(target),
  run: ({ leader }) => callPod(leader, '/exit?code=1'),
});

/** Deletes the leader, and strikes at that step. It is a plain delete if the step never comes, or nobody is hit. */
async function deleteAndStrike(
  { leader, replaced, election }: Target,
  step: Step,
  strike: () => Promise<boolean>,
): Promise<string | undefined> {
  let hit: Promise<boolean> | undefined;
  const listener = (uid: string): void => {
    if (uid === leader.metadata.uid) hit ??= strike();
  };
  election.recorder.on(step, listener);
  try {
    await deletePod(leader);
    await replaced();
  } finally {
    election.recorder.off(step, listener);
    await hit;
  }
  return (await hit) ? undefined : 'delete';
}

const harmShim = (how: Harm, step: Step) => (target: Target) =>
  deleteAndStrike(target, step, () => target.shims.harm(target.leader.metadata.uid, how, FROZEN_MS));

const harmCandidate = (how: Harm, step: Step) => (target: Target) => {
  const pids = pidsOf(target.election.standbys());
  return deleteAndStrike(target, step, () => harm(pids, how, FROZEN_MS));
};

const OFFER_STEPS = ['offer', 'retake', 'request', 'sign-off', 'withdrawal'] as const;
type OfferEnding = `delete, ${'shim' | 'candidate'} ${Harm} at the ${(typeof OFFER_STEPS)[number]}`;

/** The shim and the candidate, each killed and frozen at each step. The replicas' turn is among the faults. */
const OFFER_ENDINGS = Object.fromEntries(
  OFFER_STEPS.flatMap((step) => {
    // Only a wait that is shorter than the standby's poll is likely to run out.
    const runsOut = ({ election: { workload } }: Target): boolean =>
      waitOf(workload) < (workload.timings?.[2] ?? 0);
    const reaches = (target: Target): boolean => waits(target) && (step !== 'withdrawal' || runsOut(target));
    const hasCandidate = (target: Target): boolean =>
      reaches(target) && hasStandby(target) && target.election.standbys().every(isFresh);
    const weight = step === 'withdrawal' ? 4 : 1;
    return HARMS.flatMap((how): [OfferEnding, EndingKind][] => [
      [`delete, shim ${how} at the ${step}`, { weight, applies: reaches, run: harmShim(how, step) }],
      [
        `delete, candidate ${how} at the ${step}`,
        { weight, applies: hasCandidate, run: harmCandidate(how, step) },
      ],
    ]);
  }),
) as Record<OfferEnding, EndingKind>;

async function freeze({ leader, replaced }: Target): Promise<void> {
  await signalContainer(leader, 'STOP');
  await replaced().finally(() => signalContainer(leader, 'CONT'));
}

async function stripLabel({ leader }: Target): Promise<void> {
  await api.patch(podPath(leader), { metadata: { labels: { 'lease-handoff.io/election': null } } });
}

export const ENDINGS = {
  delete: { weight: 10, run: ({ leader }) => deletePod(leader) },
  evict: { weight: 4, run: ({ leader }) => evictPod(leader) },
  'delete, 1 s of grace': { weight: 1, run: ({ leader }) => deletePod(leader, { gracePeriodSeconds: 1 }) },
  [FORCED]: { weight: 1, run: ({ leader }) => deletePod(leader, { gracePeriodSeconds: 0 }) },
  'delete with the standby': {
    weight: 1,
    all: true,
    run: ({ election }) => Promise.all(election.pods().map((pod) => deletePod(pod))),
  },
  rollout: { weight: 1, all: true, run: ({ election }) => election.restart() },
  crash: crashBeside(undefined),
  [BESIDE_PROXY]: crashBeside('proxy'),
  'crash beside a sidecar that works on': crashBeside('worker'),
  SIGKILL: {
    weight: 6,
    keepsPod: true,
    applies: restartsSoon,
    run: ({ leader }) => signalContainer(leader, 'KILL'),
  },
  'liveness kill': {
    weight: 12,
    keepsPod: true,
    applies: (target) => target.election.workload.probed === true && restartsSoon(target),
    run: ({ leader }) => callPod(leader, '/fail'),
  },
  'freeze past expiry': {
    weight: 1,
    keepsPod: true,
    applies: (target) => hasStandby(target) && !target.election.workload.probed,
    run: freeze,
  },
  'delete, shim killed at its mark': { weight: 2, applies: marks, run: harmShim('killed', 'mark') },
  'delete, shim killed at the fence': { weight: 3, applies: marks, run: harmShim('killed', 'fence') },
  ...OFFER_ENDINGS,
  'label removed, then delete': {
    weight: 1,
    run: (target) => stripLabel(target).then(() => deletePod(target.leader)),
  },
  'delete, label removed at the offer': {
    weight: 1,
    applies: waits,
    run: (target) =>
      deleteAndStrike(target, 'offer', () =>
        stripLabel(target).then(
          () => true,
          () => false,
        ),
      ),
  },
  'delete, then label removed': {
    weight: 1,
    applies: hasShim,
    run: async (target) => {
      await deletePod(target.leader);
      await target.replaced();
      await stripLabel(target).catch(() => {});
    },
  },
} satisfies Record<string, EndingKind>;

export type EndingName = keyof typeof ENDINGS;
