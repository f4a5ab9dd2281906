/** What to add to a workload so that its locks are covered, and in which mode. */
import { enrol, type Target } from '../enrolment/enrol.ts';
import { type LockPattern, namesLock, parseLockPatterns } from '../enrolment/lock-patterns.ts';
import type { Settings } from '../enrolment/settings.ts';
import { whyNeverBeforeStop } from '../handoff/leader.ts';
import { DEFAULT_GRACE_SECONDS } from '../inject/hook.ts';
import { assessPreStop } from '../inject/plan.ts';
import { ownGraceSeconds } from '../inject/wait.ts';
import { formatLock } from '../locks/lock.ts';
import { CONTAINER_ANNOTATION, ELECTION_LABEL, LOCKS_ANNOTATION } from '../names.ts';
import type { Pod, StringMap } from '../objects.ts';
import { isMirror, ownerOf } from '../pods.ts';
import type { Finding, Reason } from '../reasons/index.ts';
import { getsStamp, type Held, needsNaming } from './holdings.ts';
import type { Setup } from './setup.ts';
import { outsideCredentials } from './signs.ts';

export interface Advice {
  mode: 'pre-stop' | 'after-exit';
  /** What speaks against pre-stop, where the mode is our choice. */
  because: Finding[];
  /** For the pod template. Both are empty if the pod needs a target instead. */
  labels: StringMap;
  annotations: StringMap;
  /** An entry for the install's `targets`. */
  target: object | null;
}

/** `disabled` is not among them: it is an answer. */
const MENDED_BY_SETTINGS: Reason[] = [
  'not-labelled',
  'unknown-mode',
  'static-pod',
  'observe-only',
  'not-in-locks',
  'other-namespace',
  'shared-name',
];

export function isMendable({ reason }: Finding): boolean {
  return MENDED_BY_SETTINGS.includes(reason);
}

/** `held` is every lock of one workload, covered ones too: a `locks` list shuts out what it does not name. */
export function advise(held: [Held, ...Held[]], setup: Setup): Advice {
  const { pod } = held[0];
  const enrolment = enrol(pod, setup.targets);
  const settings = 'reason' in enrolment ? undefined : enrolment;
  const locks = locksToName(held, settings, setup);

  const target = setup.targets.find((t) => t.settings === settings);
  if (target ?? isMirror(pod)) {
    const entry = targetFor(pod, target, locks);
    return { mode: 'after-exit', because: [], labels: {}, annotations: {}, target: entry };
  }

  const chosen = settings?.mode === 'observe' ? undefined : settings?.mode;
  const because = chosen ? [] : againstPreStop(held, setup);
  const mode = chosen ?? (because.length > 0 ? 'after-exit' : 'pre-stop');
  return {
    mode,
    because,
    labels: chosen ? {} : { [ELECTION_LABEL]: mode },
    annotations: locks === undefined ? {} : { [LOCKS_ANNOTATION]: locks },
    target: null,
  };
}

/** In the chart's spelling. It keeps the other settings of the target that it replaces. */
function targetFor(pod: Pod, old: Target | undefined, locks: string | undefined): object {
  const { locks: oldLocks, container, onCrash, clear } = old?.settings ?? {};
  return {
    namespace: pod.metadata.namespace,
    selector: old?.selector ?? { matchLabels: pod.metadata.labels ?? {} },
    election: 'after-exit',
    static: isMirror(pod),
    locks: locks ?? (oldLocks && locksText(oldLocks, pod, [])),
    container,
    onCrash,
    clear,
  };
}

/** The whole new `locks` list, or undefined if the present one, or none, will do. */
function locksToName(
  held: [Held, ...Held[]],
  settings: Settings | undefined,
  setup: Setup,
): string | undefined {
  const { pod } = held[0];
  const locks = settings
    ? settings.locks
    : parseLockPatterns(pod.metadata.annotations?.[LOCKS_ANNOTATION] ?? '');
  if (!locks && !held.some((h) => needsNaming(h.pod, h.lock) && !getsStamp(h, setup))) return undefined;
  const missing = held.filter(({ election }) =>
    election.every((half) => !namesLock(locks ?? [], pod.metadata.namespace, half)),
  );
  return missing.length > 0 ? locksText(locks ?? [], pod, missing) : undefined;
}

function locksText(locks: LockPattern[], pod: Pod, added: Held[]): string {
  const kept = locks.map((pattern) => ({
    ...pattern,
    namespace: pattern.namespace ?? pod.metadata.namespace,
  }));
  return [
    ...kept.map((item) => formatLock(item) + (item.container ? `@${item.container}` : '')),
    ...added.flatMap(({ election }) => election).map(formatLock),
  ].join(',');
}

/** A spec cannot show that pre-stop is safe, so any sign against it decides. */
function againstPreStop(held: [Held, ...Held[]], setup: Setup): Finding[] {
  const { pod, lock } = held[0];
  if (!setup.preStop) return [{ reason: 'not-pre-stop' }];
  if (pod.metadata.namespace === setup.namespace) return [{ reason: 'own-namespace' }];
  if (!ownerOf(pod)) return [{ reason: 'not-recreated' }];
  const { findings } = assessPreStop(pod.spec, pod.metadata.annotations?.[CONTAINER_ANNOTATION]);
  return [
    ...lockDelays(held),
    ...findings,
    ...outsideCredentials(pod),
    ...longDrain(pod, lock.durationSeconds),
  ];
}

/** Locks that no hook can free. */
function lockDelays(held: Held[]): Finding[] {
  const reasons = held.flatMap(({ pod, election }) =>
    election.flatMap((half) => whyNeverBeforeStop(pod, half) ?? []),
  );
  return [...new Set(reasons)].map((reason) => ({ reason }));
}

/** Most pods leave the grace period at its default, which says nothing about their drain. */
function longDrain({ spec }: Pod, leaseSeconds = 0): Finding[] {
  const grace = ownGraceSeconds(spec);
  return grace > Math.max(DEFAULT_GRACE_SECONDS, leaseSeconds)
    ? [{ reason: 'long-drain', detail: `its grace period is ${grace} s` }]
    : [];
}
