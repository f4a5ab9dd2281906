/** Which pod holds each lock. The controller asks this of enrolled pods only, and `status` of every pod. */
import { settingsFor } from '../../../enrolment/rules/enrol.ts';
import type { Settings } from '../../../enrolment/rules/settings.ts';
import { groupBy } from '../../../objects/group-by.ts';
import { identify, namesInHolder, namesOfPod, type Uniqueness } from '../../../holder/rules/identity.ts';
import { type Candidate, type Ownership, whoseLock } from '../../../holder/rules/owner.ts';
import { canBeStamped } from '../../../holder/rules/watching.ts';
import { type Lock, lockKey, visibleKinds } from '../../../objects/locks/lock.ts';
import type { Pod } from '../../../objects/kubernetes.ts';
import { isFinished, isMirror } from '../../../objects/pods.ts';
import type { Outlook } from './outlook.ts';
import type { Setup } from './setup.ts';
import { mentions } from './signs.ts';
import type { Workload } from './workloads.ts';

export interface Holding {
  /** The half that stands for the election: a held one, and a Lease before any other. */
  lock: Lock;
  election: Lock[];
  /** Every pod that the stamp or the holder string points to, and the neighbours of a stamped one. */
  candidates: Candidate[];
  /** The UIDs of those that may not write the lock. */
  denied?: string[];
  pod?: Pod;
  outlook?: Outlook;
  /** Set if the holder was a pod that no longer exists. */
  gone?: { workload: Workload | null };
  /** Neither a stamp nor the name proves that it is this pod, and its owner has not said so. */
  guessed: boolean;
}

export type Held = Holding & { pod: Pod };

export function findHoldings(locks: Lock[], pods: Pod[], setup: Setup): Holding[] {
  const all = pods.map((pod): Candidate => ({ pod, settings: settingsFor(pod, setup.targets) }));
  const byName = groupBy(all, ({ pod }) => [pod.metadata.uid, ...namesOfPod(pod).keys()]);
  const byNamespace = groupBy(all, ({ pod }) => [pod.metadata.namespace]);
  return [...groupBy(locks, (lock) => [lockKey(lock)]).values()].map((election) => {
    const lock = election.reduce((best, half) => (rank(half) > rank(best) ? half : best));
    const [stamped] = byName.get(lock.stamp?.writer ?? '') ?? [];
    const neighbours = (stamped && byNamespace.get(stamped.pod.metadata.namespace)) ?? [];
    const named = namesInHolder(lock.holder).flatMap((name) => byName.get(name) ?? []);
    const holding = { lock, election, candidates: [...new Set([...named, ...neighbours])], guessed: false };
    return { ...holding, ...choose(holding, setup) };
  });
}

/** The controller's own answer, for the pods as they are enrolled now. */
export function ownershipOf({ lock, election, candidates, denied = [] }: Holding, setup: Setup): Ownership {
  const mayWrite = (pod: Pod): boolean => !denied.includes(pod.metadata.uid);
  return whoseLock(election, { candidates, visible: visibleKinds(setup, lock.namespace), mayWrite });
}

function rank({ holder, kind }: Lock): number {
  return (holder === '' ? 0 : 2) + (kind === 'Lease' ? 1 : 0);
}

export const IF_LABELLED: Settings = { mode: 'after-exit', onCrash: 'release' };

/** The pod to show and to advise on, also where the controller would not take the lock for its own. */
function choose(holding: Holding, setup: Setup): Partial<Holding> {
  const { lock } = holding;
  const candidates = holding.candidates.map(({ pod, settings = IF_LABELLED }) => ({ pod, settings }));
  const { suspects } = ownershipOf({ ...holding, candidates }, setup);
  const possible = suspects.filter(({ refusals }) => refusals[0]?.reason !== 'protected-lock');
  const alive = possible.filter(({ claim }) => !isFinished(claim.pod));
  const pool = alive.length > 0 ? alive : possible;

  const certain = pool.find(
    ({ claim, refusals: [refusal] }) =>
      claim.knownBy === 'stamp' ||
      !needsNaming(claim.pod, lock) ||
      !refusal ||
      refusal.reason === 'rival-pod',
  );
  if (certain) return { pod: certain.claim.pod };

  // Every pod on the host's network has the node's name, and so has every process outside a pod.
  const pods = pool.map(({ claim }) => claim.pod);
  const likely = pods.filter((pod) => mentions(pod, lock));
  const [pod, ...others] = likely.length > 0 ? likely : pods.filter((p) => !goesByNode(p, lock));
  return pod && others.length === 0 ? { pod, guessed: true } : {};
}

/** Whether the label alone will bring a stamp for the pod, if it writes with its own token. */
export function getsStamp({ pod, lock }: Held, setup: Setup): boolean {
  return setup.preStop && canBeStamped(lock) && !isMirror(pod) && (lock.stamp?.type ?? 'pod') === 'pod';
}

function uniquenessOf(pod: Pod, lock: Lock): Uniqueness | undefined {
  return identify(lock.holder, pod)?.uniqueness;
}

/** Whether, without a stamp, the lock counts as the pod's only if its `locks` say so. */
export function needsNaming(pod: Pod, lock: Lock): boolean {
  const uniqueness = uniquenessOf(pod, lock);
  return uniqueness !== 'random' && (uniqueness === 'shared' || pod.metadata.namespace !== lock.namespace);
}

function goesByNode({ spec }: Pod, lock: Lock): boolean {
  return spec.hostNetwork === true || namesInHolder(lock.holder).includes(spec.nodeName ?? '');
}

export function isHeld(holding: Holding): holding is Held {
  return holding.pod !== undefined;
}

// The clock is the user's, which may be some way off the holder's.
const SKEW_MS = 60_000;

export function hasExpired({ renewedAt, durationSeconds }: Lock, now: number): boolean {
  return now > (renewedAt ?? Infinity) + (durationSeconds ?? Infinity) * 1000 + SKEW_MS;
}
