/** Decides all the advice for one workload: its mode, the locks to name, a wait, and where to set them. */
import { targetOf } from '../../../model/enrolment/enrol.ts';
import { type LockPattern, namesLock, parseLockPatterns } from '../../../model/enrolment/lock-patterns.ts';
import { nearestMode } from '../../../model/enrolment/nearest-mode.ts';
import { DEFAULT_GRACE_SECONDS } from '../../../inject/rules/hook.ts';
import { ELECTION_LABEL, LOCKS_ANNOTATION } from '../../../model/names.ts';
import { isMirror } from '../../../model/pods.ts';
import { type Finding, type Reason, refused, type Result } from '../../../model/reasons/index.ts';
import type { Coverage } from './coverage.ts';
import { getsStamp, needsNaming, type PodRows } from './rows.ts';
import { againstPreStop, drainsInOwnHook, ownHookSeconds, slowDrainSeconds } from './pre-stop.ts';
import { asLabelled, locksText, type Labelling, labellingOf, type Setup } from './settings.ts';
import { adviseTarget, type PodSearch, type TargetAdvice, type TargetEntry } from './targets.ts';
import { adviseWait, type WaitAdvice } from './wait.ts';
import { type Deadlock, findDeadlock } from './warnings.ts';
import type { Subject } from './workloads.ts';

/** A change is made either in the pod template or, if the pod's settings come from there, in the install's targets. */
export type Placed<Change extends Labelling> = Change & { target: TargetEntry | null };

export interface Warning {
  finding: Finding;
  remedy?: Deadlock['remedy'];
}

export interface Plan {
  /** Set only if one of its locks is not covered. */
  advice?: Placed<Advice>;
  wait?: Placed<WaitAdvice>;
  /** Only for a workload that is in after-exit. */
  preStop?: Placed<Labelling & { slowDrainSeconds: number }>;
  /** `advice` and `wait` as one target, or why no target can do that. */
  target?: Result<TargetAdvice>;
  warnings: Warning[];
}

export interface AdviceContext {
  setup: Setup;
  search: PodSearch;
  now: number;
}

/** `coverage` has one entry for each lock that the workload holds. */
export function planFor(subject: Subject, coverage: Coverage[], around: AdviceContext): Plan {
  const { setup, search, now } = around;
  const [{ pod }] = subject.rows;
  const gaps = coverage.flatMap(({ release, reasons }) => (release === 'on-expiry' ? reasons : []));
  const advice = gaps.some(isMendable) && !meantToOptOut(subject) ? advise(subject, setup) : undefined;
  const ownHook = ownHookWarning(subject);
  // If the app's own preStop stops the app, no leader is left that could wait for a successor.
  const wait = gaps.every(goesAway) && !ownHook ? adviseWait(subject, advice, setup) : undefined;
  const slowDrainSeconds = gaps.length === 0 ? gainFromPreStop(subject, setup) : undefined;
  const deadlock = findDeadlock(subject, now);

  // The chart refuses a target whose pods or locks the install cannot see.
  const unseen = gaps.find(({ reason }) => reason === 'namespace-not-watched');
  const changes = wait ?? advice;
  const place = <Change extends Labelling>(change: Change): Placed<Change> => {
    if (!isMirror(pod) && !targetOf(pod, setup.targets)) return { ...change, target: null };
    const advised = adviseTarget(subject, change, search, setup);
    if (advised.type === 'found')
      return { ...change, labels: {}, annotations: {}, target: advised.value.target };
    // A label on the pod overrides its whole target, so the target's other settings must be copied to the pod too.
    return { ...change, ...labellingOf(asLabelled(pod, setup, change)), target: null };
  };
  const fenced = { labels: { [ELECTION_LABEL]: 'pre-stop' }, annotations: {} };
  return {
    advice: advice && place(advice),
    wait: wait && place(wait),
    preStop: slowDrainSeconds === undefined ? undefined : place({ ...fenced, slowDrainSeconds }),
    target:
      changes &&
      (unseen ? refused(unseen.reason, unseen.detail) : adviseTarget(subject, changes, search, setup)),
    warnings: [deadlock, ownHook].filter((warning) => warning !== undefined),
  };
}

/** Whether this reason goes away once the advice is followed, the product is installed and the Lease is stamped. */
function goesAway(gap: Finding): boolean {
  return isMendable(gap) || gap.reason === 'not-installed' || gap.reason === 'no-stamp';
}

/** Whether the user tried to opt out, even with a label that is mistyped or is on the workload, not its template. */
function meantToOptOut({ rows: [{ pod }], definition }: Subject): boolean {
  const label = pod.metadata.labels?.[ELECTION_LABEL] ?? definition?.own.labels[ELECTION_LABEL];
  return nearestMode(label ?? '') === 'disabled';
}

/** Warns of the app's own preStop. A short one matters only in pre-stop mode, where users expect a quick handover. */
function ownHookWarning({ rows: [{ pod, settings }], measured }: Subject): Warning | undefined {
  const finding = drainsInOwnHook(pod, measured);
  const matters = ownHookSeconds(pod).max >= DEFAULT_GRACE_SECONDS || settings?.mode === 'pre-stop';
  return finding && matters ? { finding } : undefined;
}

export interface Advice extends Labelling {
  mode: 'enabled' | 'pre-stop' | 'after-exit';
  /** What speaks against pre-stop. It is empty if the user has already chosen a mode. */
  because: Finding[];
  /** The measured drain that pre-stop would save, if it is slow. Without one, pre-stop is never advised. */
  slowDrainSeconds: number | null;
}

/** The reasons that a label or annotation can remove. `disabled` is left out, because the user chose it. */
const MENDED_BY_SETTINGS: Reason[] = [
  'not-labelled',
  'unknown-mode',
  'static-pod',
  'observe-only',
  'not-in-locks',
  'other-namespace',
  'shared-name',
];

function isMendable({ reason }: Finding): boolean {
  return MENDED_BY_SETTINGS.includes(reason);
}

function advise(subject: Subject, setup: Setup): Advice {
  const [{ pod, settings }] = subject.rows;
  const locks = locksToName(subject.rows, setup);
  const chosen = settings?.mode === 'observe' ? undefined : settings?.mode;
  const isOurChoice = !chosen && !isMirror(pod);
  const because = isOurChoice ? againstPreStop(subject, setup) : [];
  const drain = isOurChoice ? slowDrainSeconds(subject) : undefined;
  const mode = chosen ?? (drain !== undefined && because.length === 0 ? 'pre-stop' : 'after-exit');
  return {
    mode,
    because,
    labels: chosen ? {} : { [ELECTION_LABEL]: mode },
    annotations: locks === undefined ? {} : { [LOCKS_ANNOTATION]: locks },
    slowDrainSeconds: drain ?? null,
  };
}

/** For a workload that is covered after exit: the drain that pre-stop would save, if nothing speaks against it. */
function gainFromPreStop(subject: Subject, setup: Setup): number | undefined {
  const [{ pod, settings }] = subject.rows;
  const mayChange = settings?.mode === 'after-exit' && !isMirror(pod);
  return mayChange && againstPreStop(subject, setup).length === 0 ? slowDrainSeconds(subject) : undefined;
}

/**
 * The whole new `locks` list, or undefined if the present one, or none, will do. `rows` has the covered locks
 * too, since a list shuts out what it does not name.
 */
function locksToName(rows: PodRows, setup: Setup): string | undefined {
  const [{ pod, settings }] = rows;
  const { namespace, annotations } = pod.metadata;
  const locks = settings ? settings.locks : parseLockPatterns(annotations?.[LOCKS_ANNOTATION] ?? '');
  if (!locks && !rows.some((row) => needsNaming(row.pod, row.lock) && !getsStamp(row, setup)))
    return undefined;
  const missing = rows
    .filter(({ election }) => election.every((half) => !namesLock(locks ?? [], namespace, half)))
    .flatMap(({ election }): LockPattern[] => election);
  return missing.length > 0 ? locksText([...(locks ?? []), ...missing], namespace) : undefined;
}
