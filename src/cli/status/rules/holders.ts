/**
 * Finds the pod that holds each lock. The controller asks this of enrolled pods only, and `status` of every pod.
 * The answer may be a guess. It is used for advice, and never to free a lock.
 */
import { settingsFor } from '../../../model/enrolment/enrol.ts';
import type { Settings } from '../../../model/enrolment/settings.ts';
import { isOtherHalf } from '../../../holder/rules/halves.ts';
import { identify, namesInHolder, namesOfPod, type Uniqueness } from '../../../model/locks/identity.ts';
import { type PodInView, type Ownership, whoseLock } from '../../../holder/rules/owner.ts';
import { canBeStamped } from '../../../holder/rules/watching.ts';
import { groupBy } from '../../../model/group-by.ts';
import type { Pod } from '../../../model/kubernetes.ts';
import { type Lock, lockKey, visibleKinds } from '../../../model/locks/lock.ts';
import { isFinished, isMirror, longRunningContainers } from '../../../model/pods.ts';
import type { Setup } from './settings.ts';
import type { Forecast } from './successor.ts';
import type { Workload } from './workloads.ts';

export interface Holding {
  /** A multilock has two objects, which `election` lists. This is the one shown: a held one first, then a Lease. */
  lock: Lock;
  election: Lock[];
  /** Every pod that the stamp or the holder string points to, and all pods in the namespace of a stamped one. */
  candidates: PodInView[];
  /** The UIDs of the candidates that RBAC does not allow to write the lock. */
  denied?: string[];
  pod?: Pod;
  /** Whether that pod's account may impersonate. It is asked only where pre-stop is set or might be advised. */
  mayImpersonate?: boolean;
  forecast?: Forecast;
  /** Set if the holder was a pod that no longer exists. */
  gone?: { workload: Workload | null };
  /** True if no stamp, unique name or `locks` setting proves that `pod` is the holder. */
  guessed: boolean;
}

export type Held = Holding & { pod: Pod };

export function findHoldings(locks: Lock[], pods: Pod[], setup: Setup): Holding[] {
  const all = pods.map((pod): PodInView => ({ pod, settings: settingsFor(pod, setup.targets) }));
  const byName = groupBy(all, ({ pod }) => [pod.metadata.uid, ...namesOfPod(pod).keys()]);
  const byNamespace = groupBy(all, ({ pod }) => [pod.metadata.namespace]);
  return [...groupBy(locks, (lock) => [lockKey(lock)]).values()].map((sameName) => {
    const election = withoutLeftovers(sameName, setup);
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
  return whoseLock(election, { pods: candidates, visible: visibleKinds(setup, lock.namespace), mayWrite });
}

/** As for the controller, a record that is not watched counts beside a held Lease only if it is that Lease's other half. */
function withoutLeftovers(sameName: Lock[], setup: Setup): Lock[] {
  const lease = sameName.find(({ kind, holder }) => kind === 'Lease' && holder !== '');
  if (!lease) return sameName;
  const visible = visibleKinds(setup, lease.namespace);
  return sameName.filter((lock) => visible.includes(lock.kind) || isOtherHalf(lock, lease));
}

function rank({ holder, kind }: Lock): number {
  return (holder === '' ? 0 : 2) + (kind === 'Lease' ? 1 : 0);
}

export const IF_LABELLED: Settings = { mode: 'after-exit', onCrash: 'release' };

/** Picks the pod to show and to advise on, even if the controller would find too little proof to act on it. */
function choose(holding: Holding, setup: Setup): Partial<Holding> {
  const { lock } = holding;
  const candidates = holding.candidates.map(({ pod, settings = IF_LABELLED }) => ({ pod, settings }));
  const { claims } = ownershipOf({ ...holding, candidates }, setup);
  const possible = claims.filter(({ refusals }) => refusals[0]?.reason !== 'protected-lock');
  const alive = possible.filter(({ pod }) => !isFinished(pod));
  const pool = alive.length > 0 ? alive : possible;

  const certain = pool.find(
    ({ pod, knownBy, refusals: [refusal] }) =>
      knownBy === 'stamp' || !needsNaming(pod, lock) || !refusal || refusal.reason === 'rival-pod',
  );
  if (certain) return { pod: certain.pod };

  // Every pod on the host's network has the node's name, and so has every process outside a pod.
  const pods = pool.map(({ pod }) => pod);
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

// Expiry is judged by the user's clock, which may differ from the holder's by this much.
const SKEW_MS = 60_000;

export function hasExpired({ renewedAt, durationSeconds }: Lock, now: number): boolean {
  return now > (renewedAt ?? Infinity) + (durationSeconds ?? Infinity) * 1000 + SKEW_MS;
}

/** The letters of which Kubernetes makes a template's hash and a pod's suffix. */
const RANDOM = '[bcdfghjklmnpqrstvwxz2456789]';
const POD_NAMES: Record<string, RegExp> = {
  Deployment: RegExp(`^(.+)-${RANDOM}{6,10}-${RANDOM}{5}$`),
  DaemonSet: RegExp(`^(.+)-${RANDOM}{5}$`),
  StatefulSet: /^(.+)-\d+$/,
};

/**
 * Undefined if the holder may exist. The workload is null if only the stamp shows that it was a pod.
 * `seen` is the one namespace whose pods were listed, or undefined if all were.
 */
export function goneHolder(
  { lock, candidates, pod }: Holding,
  workloads: Workload[],
  seen: string | undefined,
): Holding['gone'] {
  const writer = lock.stamp?.type === 'pod' ? lock.stamp.writer : undefined;
  // A StatefulSet's pod has the same name as its replacement, so only the UID in a stamp tells them apart.
  const mayExist = candidates.some(({ pod: { metadata } }) => (writer ?? metadata.uid) === metadata.uid);
  if (pod || mayExist || lock.holder === '' || lock.protection) return undefined;
  if (seen !== undefined && lock.namespace !== seen) return undefined;
  const workload = workloadNamedIn(lock, workloads);
  if (workload) return { workload };
  return writer !== undefined && seen === undefined ? { workload: null } : undefined;
}

/** The only workload whose pod names fit the holder. In other namespaces, only a Deployment's are distinct enough. */
export function workloadNamedIn(
  { holder, namespace }: Holding['lock'],
  all: Workload[],
): Workload | undefined {
  const names = namesInHolder(holder);
  const fitting = all.filter(({ kind, name }) =>
    names.some((each) => each.startsWith(name) && POD_NAMES[kind]?.exec(each)?.[1] === name),
  );
  const near = fitting.filter((workload) => workload.namespace === namespace);
  const [only, ...others] = near.length > 0 ? near : fitting.filter(({ kind }) => kind === 'Deployment');
  return others.length === 0 ? only : undefined;
}

/** Whether the pod names the lock, or is named as its writer: a Go program's field manager is its binary. */
export function mentions(pod: Pod, lock: Lock): boolean {
  return longRunningContainers(pod.spec).some(({ name, command = [], args = [], env = [] }) => {
    const programs = [name, command[0]?.split('/').at(-1)];
    const values = [
      ...[...command, ...args].map((word) => word.split('=').at(-1)),
      ...env.map((v) => v.value),
    ];
    return (
      [...programs, ...values].includes(lock.name) ||
      // Every kubebuilder operator is called manager.
      (lock.writer !== undefined && lock.writer !== 'manager' && programs.includes(lock.writer))
    );
  });
}
