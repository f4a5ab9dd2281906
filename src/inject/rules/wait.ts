/** The annotation `wait`: its value, the grace period that it needs, and who leads and follows. */
import { WAIT_ANNOTATION } from '../../model/names.ts';
import type { Container, Metadata, PodSpec } from '../../model/kubernetes.ts';
import { hookSeconds, leadOf, longRunningContainers } from '../../model/pods.ts';
import { found, refused, type Result } from '../../model/reasons/index.ts';
import { whyNotEndable } from './ending.ts';
import { graceSeconds } from './hook.ts';
import { whyNotFollower } from './placement.ts';
import { parseWait } from '../../model/enrolment/wait.ts';

/** A hook delays only its own container's SIGTERM. So one container leads the handover, and the others wait for it. */
export interface Waiting {
  seconds: number;
  lead: Container;
  followers: Container[];
}

/** The seconds that the annotation asks for, if there is one. */
export function readWait(metadata: Metadata | undefined): Result<number> | undefined {
  const text = metadata?.annotations?.[WAIT_ANNOTATION];
  if (text === undefined) return undefined;
  // A manifest's key with no value is null here, and empty to Kubernetes.
  const hint = parseWait(`${text}s`) === undefined ? '' : `; did you mean ${text}s?`;
  const detail = `it is ${JSON.stringify((text || '').slice(0, 40))}${hint}`;
  const seconds = parseWait(text);
  return seconds === undefined ? refused('invalid-wait', detail) : found(seconds);
}

/** `placed` is where the hook goes without a wait. Native sidecars follow too, since only a hook can end them in time. */
export function arrangeWait(spec: PodSpec, placed: Container[], seconds: number): Result<Waiting> {
  const lead = placed.find((c) => c === leadOf(spec)) ?? placed[0];
  if (!lead) return refused('no-wait');
  // The sum could overflow the field, and the API server would refuse the pod.
  if (!Number.isSafeInteger(graceSeconds(spec) + seconds)) {
    return refused('no-wait', 'the grace period is too long to add to');
  }
  const unending = whyNotEndable(spec, ownGraceSeconds(spec, seconds));
  if (unending) return refused('no-wait', unending);
  const followers = longRunningContainers(spec).filter((c) => c !== lead);
  for (const follower of followers) {
    const cause = whyNotFollower(follower);
    if (cause) return refused('no-wait', `${follower.name}: ${cause}`);
  }
  return found({ seconds, lead, followers });
}

/**
 * The grace period without the wait that an earlier pass added. One that is neither the old sum nor the new
 * one has been edited since. It is taken as the app's own, which at worst gives the app too much time.
 */
export function ownGraceSeconds(spec: PodSpec, wait = 0): number {
  const total = graceSeconds(spec);
  const lead = leadOf(spec);
  const written = lead && hookSeconds(lead, 'grace');
  if (!lead || written === undefined) return total;
  return [hookSeconds(lead, 'wait'), wait].includes(total - written) ? written : total;
}
