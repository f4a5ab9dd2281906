/** The ways to end a leader. */
import { api, callPod, deletePod, evictPod, podPath, signalContainer, type Json } from '../lab/index.ts';
import { FORCED } from './check/facts.ts';
import type { Election } from './election.ts';
import type { Shims } from './shims.ts';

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
  /** Gives another name if it came out differently. */
  run: (target: Target) => Promise<unknown>;
}

const hasShim = ({ leader }: Target): boolean => leader.spec.initContainers !== undefined;
/** From the third restart on, the kubelet's back-off would leave the election without a standby. */
const restartsSoon = ({ leader }: Target): boolean => leader.status.containerStatuses[0].restartCount < 2;

const killShimWhen =
  (step: 'marked' | 'fenced') =>
  async ({ leader, replaced, election, shims }: Target) => {
    const { uid } = leader.metadata;
    let killed = false;
    const kill = (pod: string): void => void (killed ||= pod === uid && shims.kill(uid));
    election.recorder.on(step, kill);
    try {
      await deletePod(leader);
      await replaced();
    } finally {
      election.recorder.off(step, kill);
    }
    return killed ? undefined : 'delete';
  };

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
  crash: { weight: 16, applies: restartsSoon, run: ({ leader }) => callPod(leader, '/exit?code=1') },
  SIGKILL: { weight: 6, applies: restartsSoon, run: ({ leader }) => signalContainer(leader, 'KILL') },
  'liveness kill': {
    weight: 12,
    applies: (target) => target.election.workload.probed === true && restartsSoon(target),
    run: ({ leader }) => callPod(leader, '/fail'),
  },
  'freeze past expiry': { weight: 1, applies: ({ election }) => !election.workload.probed, run: freeze },
  'delete, shim killed at its mark': { weight: 2, applies: hasShim, run: killShimWhen('marked') },
  'delete, shim killed at the fence': { weight: 3, applies: hasShim, run: killShimWhen('fenced') },
  'label removed, then delete': {
    weight: 1,
    run: (target) => stripLabel(target).then(() => deletePod(target.leader)),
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
