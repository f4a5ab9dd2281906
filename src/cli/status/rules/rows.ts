/**
 * Finds the pod that holds each lock. The controller asks this of enrolled pods only, and `status` of every pod.
 * The answer may be a guess. It is used for advice, and never to free a lock.
 */
import { settingsFor } from '../../../model/enrolment/enrol.ts';
import type { Settings } from '../../../model/enrolment/settings.ts';
import type { Claim } from '../../../holder/rules/claim.ts';
import { isOtherHalf } from '../../../holder/rules/halves.ts';
import { identify, identifyStamped, namesInHolder, namesOfPod } from '../../../model/locks/identity.ts';
import { claimBy, type Ownership, type PodInView, whoseLock } from '../../../holder/rules/owner.ts';
import { canBeStamped } from '../../../holder/rules/watching.ts';
import { groupBy } from '../../../model/group-by.ts';
import type { Pod } from '../../../model/kubernetes.ts';
import { formatLock, type Lock, lockKey, visibleKinds } from '../../../model/locks/lock.ts';
import { isFinished, isMirror, longRunningContainers, serviceAccountOf } from '../../../model/pods.ts';
import type { Finding } from '../../../model/reasons/index.ts';
import type { HandoverHistory } from '../../../observe/rules/record.ts';
import { workloadNamedIn } from './pod-names.ts';
import type { Setup } from './settings.ts';
import { type Definition, type Workload, workloadIn } from './workloads.ts';

export interface SeenLock extends Lock {
  /** When a Lease was last renewed or freed, on the API server's clock. */
  writtenAt?: number;
  /** The holder string in its stamp, which outlasts a release. */
  lastHolder?: string;
}

/** A row of the report: a lock with its pod. */
export interface Row {
  /** A multilock has two objects, which `election` lists. This is the one shown: a held one first, then a Lease. */
  lock: SeenLock;
  election: Lock[];
  /** The pods that the stamp or the holder string points to, and their rivals. */
  pods: PodInView[];
  /** The UIDs of those that RBAC does not allow to write the lock. */
  denied: string[];
  pod?: Pod;
  /** Set if that pod is enrolled. */
  settings?: Settings;
  /** The pod's. Without a pod, the only workload whose pod names fit the holder string, or the last to lead. */
  workload?: Workload;
  /** True if no stamp, unique name or `locks` setting proves that `pod` is the holder. */
  guessed: boolean;
  /** True if the holder was a pod that no longer exists. */
  gone?: boolean;
  /** Whether the pod's account may impersonate. It is asked only where pre-stop is set or might be advised. */
  mayImpersonate?: boolean;
}

export type PodRow = Row & { pod: Pod; workload: Workload };
export type PodRows = [PodRow, ...PodRow[]];

export function hasPod(row: Row): row is PodRow {
  return row.pod !== undefined;
}

export function byPod(rows: PodRow[]): PodRows[] {
  return [...groupBy(rows, ({ pod }) => [pod.metadata.uid]).values()];
}

export interface View {
  /** The one namespace whose pods were listed, or undefined if all were. */
  namespace?: string;
  pods: Pod[];
  definitions: Definition[];
  histories: HandoverHistory[];
  setup: Setup;
  /** On the API server's clock. */
  now: number;
}

export function findRows(locks: SeenLock[], view: View): Row[] {
  const { pods, definitions, histories, setup, now } = view;
  const candidatesFor = candidateSearch(pods, setup);
  const workloads = groupBy(
    definitions.map(({ workload }) => workload),
    ({ kind, name }) => [`${kind}/${name}`],
  );
  const lastLed = new Map(
    histories.flatMap(({ workload, endings }) => endings.map(({ lock }) => [lock, workload])),
  );
  return [...groupBy(locks, (lock) => [lockKey(lock)]).values()].map((sameName) => {
    const election = withoutLeftovers(sameName, setup);
    const lock = election.reduce((best, half) => (rank(half) > rank(best) ? half : best));
    const row: Row = { lock, election, pods: candidatesFor(lock), denied: [], guessed: false };
    const { pod, guessed = false } = choose(row, setup);
    if (pod)
      return { ...row, pod, guessed, settings: settingsFor(pod, setup.targets), workload: workloadIn(pod) };
    row.workload = workloadNamedIn(lock, workloads);
    if (isAbandoned(lock, now)) row.workload ??= lastLed.get(formatLock(lock));
    return { ...row, gone: isGone(row, view) };
  });
}

/** Every tenant of a cluster may have a pod `db-0`, and to judge each against all would take quadratic time. */
const MOST_NAMESAKES = 5;

/** Finds the pods that a lock's stamp or holder string points to, and those that could have chosen the same string. */
function candidateSearch(pods: Pod[], { targets }: Setup): (lock: Lock) => PodInView[] {
  const accountOf = (pod: Pod): string => `${pod.metadata.namespace} account ${serviceAccountOf(pod) ?? ''}`;
  const all = pods.map((pod): PodInView => ({ pod, settings: settingsFor(pod, targets) }));
  // The enrolled pods come first, since only the first namesakes in other namespaces count.
  all.sort((a, b) => Number(!a.settings) - Number(!b.settings));
  const index = groupBy(all, ({ pod }) => [
    pod.metadata.uid,
    accountOf(pod),
    ...[...namesOfPod(pod).keys()].flatMap((name) => [name, `${pod.metadata.namespace} ${name}`]),
  ]);
  return ({ namespace, holder, stamp }) => {
    const [writer] = index.get(stamp?.writer ?? '') ?? [];
    const named = (name: string): PodInView[] => [
      ...(index.get(`${namespace} ${name}`) ?? []),
      ...(index.get(name)?.slice(0, MOST_NAMESAKES) ?? []),
    ];
    if (!writer) return [...new Set(namesInHolder(holder).flatMap(named))];
    // A holder string with none of the pod's names in it may be the same in every replica.
    const { uniqueness, name = accountOf(writer.pod) } = identifyStamped(holder, writer.pod);
    // No other pod can have chosen a random one, and each namesake would cost a review.
    if (uniqueness === 'random') return [writer];
    return [...new Set([...[...namesInHolder(holder), name].flatMap(named), writer])];
  };
}

/** The controller's own answer, if the pods that are not enrolled had the `fallback` settings. */
function ownershipOf({ lock, election, pods, denied }: Row, setup: Setup, fallback?: Settings): Ownership {
  return whoseLock(election, {
    pods: pods.map(({ pod, settings = fallback }) => ({ pod, settings })),
    visible: visibleKinds(setup, lock.namespace),
    mayWrite: (pod) => !denied.includes(pod.metadata.uid),
  });
}

const IF_LABELLED: Settings = { mode: 'after-exit', onCrash: 'release' };

/** The pod's claim, as the controller would judge it. A pod that is not enrolled has none. */
export function claimIn(row: PodRow, setup: Setup): Claim | undefined {
  return claimBy(ownershipOf(row, setup), row.pod.metadata.uid);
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

/** Picks the pod to show and to advise on, even if the controller would find too little proof to act on it. */
function choose(row: Row, setup: Setup): { pod?: Pod; guessed?: boolean } {
  const { lock } = row;
  const { claims } = ownershipOf(row, setup, IF_LABELLED);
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

export function whyNoPod(row: Row, setup: Setup, now: number): Finding {
  // Some heartbeat Leases can be recognised only together with their pod.
  const ownership = ownershipOf(row, setup, IF_LABELLED);
  const finding = ownership.type === 'unowned' ? ownership.finding : undefined;
  if (finding?.reason === 'protected-lock' || finding?.reason === 'lock-free') return finding;
  if (isAbandoned(row.lock, now)) return { reason: 'lock-expired' };
  if (row.gone) return { reason: 'holder-gone' };
  if (ownership.claims.length === 0) return { reason: 'no-pod' };
  const names = ownership.claims.map(({ pod }) => lockKey(pod.metadata));
  return { reason: 'several-pods', detail: `perhaps ${names.slice(0, 5).join(', ')}` };
}

/** Whether the label alone will bring a stamp for the pod, if it writes with its own token. */
export function getsStamp({ pod, lock }: PodRow, setup: Setup): boolean {
  const isSeen = setup.preStop && !setup.withoutWebhook.includes(lock.namespace);
  return isSeen && canBeStamped(lock) && !isMirror(pod) && (lock.stamp?.type ?? 'pod') === 'pod';
}

/** Whether, without a stamp, the lock counts as the pod's only if its `locks` say so. */
export function needsNaming(pod: Pod, lock: Lock): boolean {
  const uniqueness = identify(lock.holder, pod)?.uniqueness;
  return uniqueness !== 'random' && (uniqueness === 'shared' || pod.metadata.namespace !== lock.namespace);
}

function goesByNode({ spec }: Pod, lock: Lock): boolean {
  return spec.hostNetwork === true || namesInHolder(lock.holder).includes(spec.nodeName ?? '');
}

/** Whether the pod names the lock, or is named as its writer: a Go program's field manager is its binary. */
function mentions(pod: Pod, lock: Lock): boolean {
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

/** A standby has asked by then, even with OpenShift's poll of 57 s. */
const PATIENCE_SECONDS = 60;

/** The time since the lock was last renewed or freed, if a standby should have taken it by now. */
export function abandonedSeconds(lock: SeenLock, now: number): number | undefined {
  const { kind, holder, writtenAt, renewedAt, durationSeconds = Infinity } = lock;
  // A release dates a Lease back, so its own time says nothing.
  const since = writtenAt ?? (kind === 'Lease' && holder === '' ? undefined : renewedAt) ?? now;
  const seconds = Math.round((now - since) / 1000);
  return seconds > PATIENCE_SECONDS + (holder === '' ? 0 : durationSeconds) ? seconds : undefined;
}

export function isAbandoned(lock: SeenLock, now: number): boolean {
  return abandonedSeconds(lock, now) !== undefined;
}

function isGone({ lock, pods, workload }: Row, { namespace, now }: View): boolean {
  const writer = lock.stamp?.type === 'pod' ? lock.stamp.writer : undefined;
  // A StatefulSet's pod has the same name as its replacement, so only the UID in a stamp tells them apart.
  const mayExist = pods.some(({ pod: { metadata } }) => (writer ?? metadata.uid) === metadata.uid);
  if (mayExist || lock.holder === '' || lock.protection || isAbandoned(lock, now)) return false;
  if (namespace !== undefined) return lock.namespace === namespace && workload !== undefined;
  return workload !== undefined || writer !== undefined;
}
