/** Which pod holds each lock. The controller asks this of enrolled pods only, and `status` of every pod. */
import { enrol, type Target } from '../enrolment/enrol.ts';
import { namesLock } from '../enrolment/lock-patterns.ts';
import { groupBy } from '../group-by.ts';
import { identify, namesInHolder, namesOfPod, type Uniqueness } from '../holder/identity.ts';
import { type Lock, lockKey } from '../locks/lock.ts';
import type { Pod } from '../objects.ts';
import { isFinished } from '../pods.ts';
import { mentions } from './signs.ts';

export interface Holding {
  /** The half that stands for the election: a held one, and a Lease before a ConfigMap. */
  lock: Lock;
  election: Lock[];
  /** Every pod that could have chosen the holder string. */
  candidates: Pod[];
  pod?: Pod;
  /** The name does not prove that it is this pod, and its owner has not said so. */
  guessed: boolean;
}

export type Held = Holding & { pod: Pod };

export function findHoldings(locks: Lock[], pods: Pod[], targets: Target[]): Holding[] {
  const podsByName = groupBy(pods, (pod) => [...namesOfPod(pod).keys()]);
  return [...groupBy(locks, (lock) => [lockKey(lock)]).values()].map((election) => {
    const lock = election.reduce((best, half) => (rank(half) > rank(best) ? half : best));
    const named = [...new Set(namesInHolder(lock.holder).flatMap((name) => podsByName.get(name) ?? []))];
    const alive = named.filter((pod) => !isFinished(pod));
    const holding = { lock, election, candidates: alive.length > 0 ? alive : named, guessed: false };
    return lock.protection ? holding : { ...holding, ...choose(holding, targets) };
  });
}

function rank({ holder, kind }: Lock): number {
  return (holder === '' ? 0 : 2) + (kind === 'Lease' ? 1 : 0);
}

function choose({ lock, election, candidates }: Holding, targets: Target[]): Partial<Holding> {
  const declared = candidates.filter((pod) => {
    const settings = enrol(pod, targets);
    const patterns = 'reason' in settings ? [] : (settings.locks ?? []);
    return election.some((half) => namesLock(patterns, pod.metadata.namespace, half));
  });
  const certain = candidates.find((pod) => !needsNaming(pod, lock)) ?? declared[0];
  if (certain) return { pod: certain };

  // Every pod on the host's network has the node's name, and so has every process outside a pod.
  const likely = candidates.filter((pod) => mentions(pod, lock));
  const [pod, ...others] = likely.length > 0 ? likely : candidates.filter((p) => !goesByNode(p, lock));
  return pod && others.length === 0 ? { pod, guessed: true } : {};
}

export function uniquenessOf(pod: Pod, lock: Lock): Uniqueness | undefined {
  return identify(lock.holder, pod)?.uniqueness;
}

/** Whether the lock counts as the pod's only if its `locks` say so. */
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
