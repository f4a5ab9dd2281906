/** All the advice for one workload. */
import { nearestMode } from '../../../enrolment/rules/nearest-mode.ts';
import { DEFAULT_GRACE_SECONDS } from '../../../inject/rules/hook.ts';
import { ELECTION_LABEL } from '../../../objects/names.ts';
import type { Pod } from '../../../objects/kubernetes.ts';
import { type Finding, type Reason, refused, type Result } from '../../../objects/reasons/index.ts';
import { type Advice, advise, gainFromPreStop, goesByTarget, isMendable } from './advice.ts';
import type { Coverage } from './coverage.ts';
import { drainsInOwnHook, ownHookSeconds } from './own-hook.ts';
import { type Deadlock, findDeadlock } from './readiness.ts';
import { asLabelled, type Marks, marksOf, settingsOf } from './settings.ts';
import type { Setup } from './setup.ts';
import { adviseTarget, type TargetAdvice, type TargetEntry } from './targets.ts';
import { adviseWait, type WaitAdvice } from './waiting.ts';
import type { Subject } from './workloads.ts';

/** A change is made either in the pod template or, if the pod's settings come from there, in the install's targets. */
export type Placed<Change extends Marks> = Change & { target: TargetEntry | null };

export interface Warning {
  finding: Finding;
  remedy?: Deadlock['remedy'];
}

export interface Plan {
  /** Only if a lock is not covered. */
  advice?: Placed<Advice>;
  wait?: Placed<WaitAdvice>;
  /** Only for a workload that is in after-exit. */
  preStop?: Placed<Marks & { slowDrainSeconds: number }>;
  /** `advice` and `wait` as one target, or why no target can do that. */
  target?: Result<TargetAdvice>;
  warnings: Warning[];
}

export interface Surroundings {
  setup: Setup;
  /** Sketches of the pods of the other workloads in its namespace. */
  others: () => Pod[];
  now: number;
}

/** The chart refuses a target whose pods or locks the install cannot see. */
const UNSEEN: Reason[] = ['namespace-not-watched', 'configmaps-not-watched', 'endpoints-not-watched'];

/** `coverage` is that of each lock that it holds. */
export function planFor(subject: Subject, coverage: Coverage[], around: Surroundings): Plan {
  const { setup, others, now } = around;
  const gaps = coverage.flatMap(({ release, findings }) => (release === 'on-expiry' ? findings : []));
  const advice = gaps.some(isMendable) && !meantToOptOut(subject) ? advise(subject, setup) : undefined;
  const ownHook = ownHookWarning(subject, setup);
  // A hook of its own that stops the app leaves no leader to wait.
  const wait = gaps.every(passes) && !ownHook ? adviseWait(subject, advice, setup) : undefined;
  const slowDrainSeconds = gaps.length === 0 ? gainFromPreStop(subject, setup) : undefined;
  const deadlock = findDeadlock(subject, now);

  const unseen = gaps.find(({ reason }) => UNSEEN.includes(reason));
  const changes = wait ?? advice;
  const place = <Change extends Marks>(change: Change): Placed<Change> => {
    if (!goesByTarget(subject, setup)) return { ...change, target: null };
    const advised = adviseTarget(subject, change, others(), setup);
    if (advised.type === 'found')
      return { ...change, labels: {}, annotations: {}, target: advised.value.target };
    // A pod with its own label loses all that its target said, so the label brings that along.
    return { ...change, ...marksOf(asLabelled(subject.held[0].pod, setup, change)), target: null };
  };
  const fenced = { labels: { [ELECTION_LABEL]: 'pre-stop' }, annotations: {} };
  return {
    advice: advice && place(advice),
    wait: wait && place(wait),
    preStop: slowDrainSeconds === undefined ? undefined : place({ ...fenced, slowDrainSeconds }),
    target:
      changes &&
      (unseen ? refused(unseen.reason, unseen.detail) : adviseTarget(subject, changes, others(), setup)),
    warnings: [deadlock, ownHook].filter((warning) => warning !== undefined),
  };
}

/** Whether the gap closes with the advice, the install and the first stamp. */
function passes(gap: Finding): boolean {
  return isMendable(gap) || gap.reason === 'not-installed' || gap.reason === 'no-stamp';
}

/** Also by a label that is mistyped, or misplaced on the workload. */
function meantToOptOut({ held: [{ pod }], definition }: Subject): boolean {
  const label = pod.metadata.labels?.[ELECTION_LABEL] ?? definition?.own.labels[ELECTION_LABEL];
  return nearestMode(label ?? '') === 'disabled';
}

/** A short one is worth a word only where pre-stop promises to be quicker. */
function ownHookWarning({ held: [{ pod }], measured }: Subject, setup: Setup): Warning | undefined {
  const finding = drainsInOwnHook(pod, measured);
  const matters =
    ownHookSeconds(pod).max >= DEFAULT_GRACE_SECONDS || settingsOf(pod, setup)?.mode === 'pre-stop';
  return finding && matters ? { finding } : undefined;
}
