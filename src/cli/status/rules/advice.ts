/** Decides the one change that covers a workload, and whether pre-stop would gain more. */
import { whyNeverBeforeStop } from '../../../handover/rules/leader.ts';
import { targetOf } from '../../../model/enrolment/enrol.ts';
import { nearestMode } from '../../../model/enrolment/nearest-mode.ts';
import type { Mode } from '../../../model/enrolment/settings.ts';
import { DEFAULT_WAIT_SECONDS, defaultWait, MAX_WAIT_SECONDS } from '../../../model/enrolment/wait.ts';
import {
  CONTAINER_ANNOTATION,
  ELECTION_LABEL,
  LOCKS_ANNOTATION,
  WAIT_ANNOTATION,
} from '../../../model/names.ts';
import { isMirror, ownerOf } from '../../../model/pods.ts';
import { type Finding, type Reason, refused, type Result } from '../../../model/reasons/index.ts';
import type { Coverage } from './coverage.ts';
import { locksToName } from './locks.ts';
import { againstPreStop, slowDrainSeconds } from './pre-stop.ts';
import type { PodRow } from './rows.ts';
import { asLabelled, type Labelling, labellingOf, type Setup, whyNotServed } from './settings.ts';
import { adviseTarget, type PodSearch, type TargetAdvice, type TargetEntry } from './targets.ts';
import { pollSeconds, retryPeriodOf, startupOf, type Timing } from './timings.ts';
import { hasStandbyFor, type Subject } from './workloads.ts';

/** A change is made either in the pod template or, if the pod's settings come from there, in the install's targets. */
export type Placed = Labelling & { target: TargetEntry | null };

export interface Plan {
  /** `because` is what speaks against pre-stop. */
  advice?: Placed & {
    mode: Mode;
    presentMode: Mode | null;
    because: Finding[];
    slowDrainSeconds: number | null;
  };
  /** The grounds for a longer wait. `advice` has the same change. */
  wait?: Placed & LongerWait & { mode: Mode };
  /** It includes `advice`. */
  preStop?: Placed & { slowDrainSeconds: number };
  /** `advice` as a target, or why no target can do that. */
  target?: Result<TargetAdvice>;
}

interface LongerWait {
  seconds: number;
  presentSeconds: number;
  retryPeriod: Timing;
  startup: Timing;
  hasStandby: boolean;
}

/** `coverage` has one entry for each lock that the workload holds. */
export function planFor(subject: Subject, coverage: Coverage[], setup: Setup, search: PodSearch): Plan {
  const [{ settings }] = subject.rows;
  const gaps = coverage.flatMap(({ release, reasons }) => (release === 'on-expiry' ? reasons : []));
  if (meantToOptOut(subject) || !(settings ?? gaps.some(isMendable))) return {};

  const { mode, waitSeconds } = choose(subject, coverage, setup);
  const longer = longerWait(subject, coverage, waitSeconds);
  const changeTo = (to: Mode): Labelling => changeFor(subject, { mode: to, waitSeconds, ...longer }, setup);
  const because = againstPreStop(subject, setup);
  const drain = slowDrainSeconds(subject) ?? null;
  const preStop =
    drain !== null && mode !== 'pre-stop' && because.length === 0
      ? { ...place(subject, changeTo('pre-stop'), setup, search), slowDrainSeconds: drain }
      : undefined;
  const change = changeTo(mode);
  if (Object.keys({ ...change.labels, ...change.annotations }).length === 0) return { preStop };

  const placed = { ...place(subject, change, setup, search), mode };
  // The chart refuses a target whose pods or locks the install cannot see.
  const unseen = gaps.find(({ reason }) => reason === 'namespace-not-watched');
  return {
    advice: { ...placed, presentMode: settings?.mode ?? null, because, slowDrainSeconds: drain },
    wait: longer && { ...placed, ...longer },
    preStop,
    target: unseen ? refused(unseen.reason, unseen.detail) : adviseTarget(subject, change, search, setup),
  };
}

/** The labels and annotations that the pod lacks for this choice. `seconds` is set if its wait is too short. */
function changeFor({ rows }: Subject, choice: Choice & { seconds?: number }, setup: Setup): Labelling {
  const [{ pod, settings }] = rows;
  const { mode, waitSeconds, seconds } = choice;
  const own = asLabelled(pod, setup).metadata.annotations?.[WAIT_ANNOTATION];
  const wait = seconds ?? (own === undefined && waitSeconds !== defaultWait(mode) ? waitSeconds : undefined);
  const locks = locksToName(rows, setup);
  return {
    labels: mode === settings?.mode ? {} : { [ELECTION_LABEL]: mode },
    annotations: {
      ...(locks !== undefined && { [LOCKS_ANNOTATION]: locks }),
      ...(wait !== undefined && { [WAIT_ANNOTATION]: `${wait}s` }),
    },
  };
}

/** The reasons that a label or a target can remove. `disabled` is left out, because the user chose it. */
const MENDED_BY_ENROLLING: Reason[] = ['not-labelled', 'unknown-mode', 'static-pod'];

function isMendable({ reason }: Finding): boolean {
  return MENDED_BY_ENROLLING.includes(reason);
}

/** Whether the user tried to opt out, even with a label that is mistyped or is on the workload, not its template. */
function meantToOptOut({ rows: [{ pod }], definition }: Subject): boolean {
  const label = pod.metadata.labels?.[ELECTION_LABEL] ?? definition?.own.labels[ELECTION_LABEL];
  return nearestMode(label ?? '') === 'disabled';
}

interface Choice {
  mode: Mode;
  waitSeconds?: number;
}

/** What the owner chose stays, unless a lost node would strand the leader. */
function choose({ rows }: Subject, coverage: Coverage[], setup: Setup): Choice {
  const mode = rows[0].settings?.mode ?? 'observe';
  const container = asLabelled(rows[0].pod, setup).metadata.annotations?.[CONTAINER_ANNOTATION];
  if (!rows.some((row) => gainsFromHook(row, setup)))
    return { mode: mode === 'observe' ? 'after-exit' : mode };
  const [asked] = coverage.flatMap(({ wait }) => wait?.seconds ?? []);
  const isStranded = coverage.some(({ uncovered }) =>
    uncovered.some(({ reason }) => reason === 'not-waiting'),
  );
  if (mode !== 'observe' && (asked !== undefined || !isStranded)) return { mode, waitSeconds: asked };
  const waitSeconds = asked ?? DEFAULT_WAIT_SECONDS;
  if (mode === 'pre-stop') return { mode, waitSeconds };
  // Under `enabled`, `container` names the only one that acts as leader. It may have been set for an elector sidecar.
  return { mode: container === undefined ? 'enabled' : 'after-exit', waitSeconds };
}

/** Whether the pod can get the hook, and holds a lock that could be offered. */
function gainsFromHook({ pod, lock }: PodRow, setup: Setup): boolean {
  return !isMirror(pod) && !!ownerOf(pod) && !whyNotServed(pod, setup) && !whyNeverBeforeStop(pod, lock);
}

/** A wait ends when the successor asks, so a margin costs nothing unless none comes. */
const MARGIN = 1.5;

/** A new pod may start, just miss the offer, and sleep. Only observed times count, never estimates. */
function longerWait(subject: Subject, coverage: Coverage[], presentSeconds?: number): LongerWait | undefined {
  const [{ pod }] = subject.rows;
  const [retryPeriod] = subject.rows
    .flatMap(({ lock }) => retryPeriodOf(lock) ?? [])
    .sort((a, b) => Number(a.estimated) - Number(b.estimated) || b.seconds - a.seconds);
  const isDeclined = coverage.some(
    ({ release, wait }) => release !== 'on-expiry' && wait?.state === 'declined',
  );
  if (!retryPeriod || presentSeconds === undefined || isDeclined) return undefined;
  const startup = startupOf(pod);
  const hasStandby = hasStandbyFor(pod, subject);
  const needed =
    (retryPeriod.estimated ? 0 : pollSeconds(retryPeriod)) + (startup.estimated ? 0 : startup.seconds);
  const seconds = Math.min(Math.ceil((needed * MARGIN) / 10) * 10, MAX_WAIT_SECONDS);
  return presentSeconds < Math.min(needed, seconds)
    ? { seconds, presentSeconds, retryPeriod, startup, hasStandby }
    : undefined;
}

function place(subject: Subject, change: Labelling, setup: Setup, search: PodSearch): Placed {
  const [{ pod }] = subject.rows;
  if (!isMirror(pod) && !targetOf(pod, setup.targets)) return { ...change, target: null };
  const advised = adviseTarget(subject, change, search, setup);
  if (advised.type === 'found') return { labels: {}, annotations: {}, target: advised.value.target };
  // A label on the pod overrides its whole target, so the target's other settings must be copied to the pod too.
  return { ...labellingOf(asLabelled(pod, setup, change)), target: null };
}
