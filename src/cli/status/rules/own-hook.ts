/** The app's own preStop. It runs before ours, while the app still leads, so no mode shortens it. */
import { DEFAULT_GRACE_SECONDS } from '../../../inject/rules/hook.ts';
import { assessPreStop } from '../../../inject/rules/plan.ts';
import { ownGraceSeconds } from '../../../inject/rules/wait.ts';
import { CONTAINER_ANNOTATION } from '../../../objects/names.ts';
import type { Container, Pod } from '../../../objects/kubernetes.ts';
import { hasShimHook, splitHook } from '../../../objects/pods.ts';
import type { Finding } from '../../../objects/reasons/index.ts';
import { type Measured, type Range, SLOW_DRAIN_SECONDS, usualDrainSeconds } from './measured.ts';

const SLEEP = /^(?:-- )?(?:\S*sh -c )?(?:\S*\/)?sleep (\d+)s?$|^--sleep=(\d+)$/;

/** Only a sleep shows how long it takes. Any other hook may take the whole grace period. */
export function ownHookSeconds({ metadata, spec }: Pod): Range {
  const grace = ownGraceSeconds(spec);
  const { hooked } = assessPreStop(spec, metadata.annotations?.[CONTAINER_ANNOTATION]);
  const times = (hooked.length > 0 ? hooked : spec.containers).map(secondsOf);
  return {
    min: Math.min(grace, Math.max(0, ...times.map((seconds) => seconds ?? 0))),
    max: Math.min(grace, Math.max(0, ...times.map((seconds) => seconds ?? grace))),
  };
}

function secondsOf(container: Container): number | undefined {
  const preStop = container.lifecycle?.preStop;
  if (!preStop) return 0;
  if (hasShimHook(container)) return sleepIn(splitHook(container).own);
  return preStop.exec?.command ? sleepIn(preStop.exec.command) : preStop.sleep?.seconds;
}

/** Takes a command, or the arguments by which the shim stands in for a hook. */
function sleepIn(words: string[]): number | undefined {
  if (words.length === 0) return 0;
  const [, command, flag] = SLEEP.exec(words.join(' ').trim()) ?? [];
  const seconds = command ?? flag;
  return seconds === undefined ? undefined : Number(seconds);
}

/** Whether the shutdown is likely spent in that hook. Most hooks are short, so one alone is no sign. */
export function drainsInOwnHook(pod: Pod, measured: Measured | undefined): Finding | undefined {
  const { min, max } = ownHookSeconds(pod);
  const drain = usualDrainSeconds(measured);
  const reason = 'drains-in-own-hook';
  if (max < SLOW_DRAIN_SECONDS) return undefined;
  if (min === max) {
    const takesMost = drain === undefined ? min >= DEFAULT_GRACE_SECONDS : drain - min < SLOW_DRAIN_SECONDS;
    return takesMost ? { reason, detail: `it sleeps for ${min} s` } : undefined;
  }
  if (drain === undefined)
    return max > DEFAULT_GRACE_SECONDS ? { reason, detail: `it may take up to ${max} s` } : undefined;
  return drain >= SLOW_DRAIN_SECONDS ? { reason, detail: `a stop took ${Math.round(drain)} s` } : undefined;
}
