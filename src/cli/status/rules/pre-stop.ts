/**
 * Whether a workload would gain from pre-stop, and what speaks against it. The app's own preStop matters here: it
 * runs before our hook, while the app still leads, so no mode shortens it.
 */
import { saidToActOutside } from '../../../model/enrolment/enrol.ts';
import { whyNeverBeforeStop } from '../../../handover/rules/leader.ts';
import { DEFAULT_GRACE_SECONDS } from '../../../inject/rules/hook.ts';
import { assessPreStop } from '../../../inject/rules/plan.ts';
import { ownGraceSeconds } from '../../../inject/rules/wait.ts';
import { whyUnfenceable } from '../../../model/outside-api.ts';
import type { Container, Pod } from '../../../model/kubernetes.ts';
import { CONTAINER_ANNOTATION } from '../../../model/names.ts';
import { hasShimHook, ownerOf, splitHook } from '../../../model/pods.ts';
import type { Finding } from '../../../model/reasons/index.ts';
import { type Measured, type Range, SLOW_DRAIN_SECONDS, usualDrainSeconds } from './history.ts';
import type { PodRow } from './rows.ts';
import { asLabelled, type Setup, whyNotServed } from './settings.ts';
import type { Subject } from './workloads.ts';

/** The measured drain that pre-stop would save, if that is worth it. The app's own sleep is not part of it. */
export function slowDrainSeconds({ rows, measured }: Subject): number | undefined {
  const seconds = (usualDrainSeconds(measured) ?? 0) - ownHookSeconds(rows[0].pod).min;
  return seconds >= SLOW_DRAIN_SECONDS ? Math.round(seconds) : undefined;
}

/** A spec cannot show that pre-stop is safe, so any sign against it decides. */
export function againstPreStop({ rows, measured }: Subject, setup: Setup): Finding[] {
  const [{ pod, settings }] = rows;
  const unserved = whyNotServed(pod, setup);
  if (unserved) return [unserved];
  if (!ownerOf(pod)) return [{ reason: 'not-recreated' }];
  const { annotations } = asLabelled(pod, setup).metadata;
  const ofLocks = rows.flatMap((row) =>
    row.election.flatMap((half) => whyNeverBeforeStop(row.pod, half) ?? []),
  );
  return [
    ...[...new Set(ofLocks)].map((reason) => ({ reason })),
    ...assessPreStop(pod.spec, annotations?.[CONTAINER_ANNOTATION]).findings,
    ...whyUnfenceable(pod, settings),
    rows.map(whyImpersonates).find(Boolean),
    drainsInOwnHook(pod, measured) ?? longDrain(rows[0], measured),
  ].filter((finding) => finding !== undefined);
}

/** A right to impersonate is a sign like those in the spec, so the owner's word goes before it too. */
export function whyImpersonates({ pod, settings, mayImpersonate }: PodRow): Finding | undefined {
  return mayImpersonate && saidToActOutside(pod, settings) === undefined
    ? { reason: 'may-impersonate' }
    : undefined;
}

/** A fenced leader cannot renew, and some libraries end the process when its lease is over. */
function longDrain({ pod, lock }: PodRow, measured: Measured | undefined): Finding | undefined {
  const lease = lock.durationSeconds ?? 0;
  if (measured?.drainSeconds) {
    const seconds = Math.round(measured.drainSeconds.max - ownHookSeconds(pod).min);
    const detail = `it drained for ${seconds} s, and its lease lasts ${lease} s`;
    return seconds > lease ? { reason: 'long-drain', detail } : undefined;
  }
  // Most pods leave the grace period at its default, which says nothing about their drain.
  const grace = ownGraceSeconds(pod.spec);
  return grace > Math.max(DEFAULT_GRACE_SECONDS, lease)
    ? { reason: 'long-drain', detail: `its grace period is ${grace} s` }
    : undefined;
}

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

/** The seconds that a hook sleeps for. It takes the app's own command, or the shim's arguments that wrap it. */
function sleepIn(words: string[]): number | undefined {
  if (words.length === 0) return 0;
  const [, command, flag] = SLEEP.exec(words.join(' ').trim()) ?? [];
  const seconds = command ?? flag;
  return seconds === undefined ? undefined : Number(seconds);
}

/** Whether most of the shutdown is spent in the app's own preStop. Most are short, so having one is no sign of it. */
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
