/**
 * Whether a workload would gain from pre-stop, and what speaks against it. The app's own preStop matters here: it
 * runs before our hook, while the app still leads, so no mode shortens it.
 */
import { saidToActOutside } from '../../../model/enrolment/enrol.ts';
import { whyNeverBeforeStop } from '../../../handover/rules/leader.ts';
import { assessPreStop } from '../../../inject/rules/plan.ts';
import { whyUnfenceable } from '../../../model/outside-api.ts';
import type { Pod } from '../../../model/kubernetes.ts';
import { CONTAINER_ANNOTATION } from '../../../model/names.ts';
import { hasShimHook, isMirror, ownerOf, splitHook } from '../../../model/pods.ts';
import type { Finding } from '../../../model/reasons/index.ts';
import { SLOW_DRAIN_SECONDS, usualDrainSeconds } from './history.ts';
import type { PodRow } from './rows.ts';
import { asLabelled, type Setup, whyNotServed } from './settings.ts';
import type { Subject } from './workloads.ts';

/** The usual measured drain, if it is slow enough to be worth a fence. */
export function slowDrainSeconds({ measured }: Subject): number | undefined {
  const seconds = usualDrainSeconds(measured) ?? 0;
  return seconds >= SLOW_DRAIN_SECONDS ? Math.round(seconds) : undefined;
}

/** A spec cannot show that pre-stop is safe, so any sign against it decides. */
export function againstPreStop(subject: Subject, setup: Setup): Finding[] {
  const { rows } = subject;
  const [{ pod, settings }] = rows;
  const unserved = whyNotServed(pod, setup);
  if (unserved ?? !setup.hasFence) return [unserved ?? { reason: 'not-pre-stop' }];
  if (isMirror(pod)) return [{ reason: 'static-pod' }];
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
    drainsInOwnHook(subject) ?? longDrain(subject),
  ].filter((finding) => finding !== undefined);
}

/** A right to impersonate is a sign like those in the spec, so the owner's word goes before it too. */
export function whyImpersonates({ pod, settings, mayImpersonate }: PodRow): Finding | undefined {
  return mayImpersonate && saidToActOutside(pod, settings) === undefined
    ? { reason: 'may-impersonate' }
    : undefined;
}

/** A fenced leader cannot renew, and some libraries end the process when its lease is over. */
function longDrain({ rows: [{ lock }], measured }: Subject): Finding | undefined {
  const lease = lock.durationSeconds ?? 0;
  const seconds = Math.round(measured?.drainSeconds?.max ?? 0);
  return seconds > lease ? { reason: 'long-drain', detail: `${seconds} s against ${lease} s` } : undefined;
}

export function hasOwnHook({ spec }: Pod): boolean {
  return spec.containers.some((each) =>
    hasShimHook(each) ? splitHook(each).own.length > 0 : each.lifecycle?.preStop,
  );
}

/** Whether the measured drain is slow, but may be spent in the app's own preStop. */
export function drainsInOwnHook(subject: Subject): Finding | undefined {
  const seconds = slowDrainSeconds(subject);
  return seconds !== undefined && hasOwnHook(subject.rows[0].pod)
    ? { reason: 'drains-in-own-hook', detail: `a stop took ${seconds} s` }
    : undefined;
}
