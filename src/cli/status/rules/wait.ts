/** Whether a pod that asks to wait for its successor will, and which workloads should ask. */
import { type Mode, readSettings, type Settings } from '../../../model/enrolment/settings.ts';
import { type Claim, claimOf } from '../../../holder/rules/claim.ts';
import { assessWait } from '../../../inject/rules/plan.ts';
import { injectionOf } from '../../../inject/rules/steps.ts';
import { readWait } from '../../../inject/rules/wait.ts';
import { MAX_WAIT_SECONDS } from '../../../model/enrolment/wait.ts';
import { whyFutile } from '../../../inject/rules/warnings.ts';
import type { Pod } from '../../../model/kubernetes.ts';
import { LOCK_KINDS } from '../../../model/locks/lock.ts';
import { SHIM_PATH, WAIT_ANNOTATION } from '../../../model/names.ts';
import { isDeleting, isMirror, ownerOf, waitOf } from '../../../model/pods.ts';
import { type Finding, found, type Reason } from '../../../model/reasons/index.ts';
import { planWait, whyNoOffer } from '../../../handover/rules/wait.ts';
import type { Advice } from './advice.ts';
import { getsStamp, type Held } from './holders.ts';
import { ownHookSeconds } from './pre-stop.ts';
import { asLabelled, type Labelling, type Setup } from './settings.ts';
import { hasStandbyIn } from './successor.ts';
import { pollSeconds, retryPeriodOf, startupOf, type Timing } from './timings.ts';
import type { Subject } from './workloads.ts';

export interface WaitStatus {
  /** Null if the annotation is not valid. */
  seconds: number | null;
  /** `waiting`: the pod is being deleted, still leads, and offers this lock. */
  state: 'possible' | 'waiting' | 'declined';
  /** Why it is declined. */
  reasons: Finding[];
}

/** The labels and annotations include all that the workload needs to be covered, so that one rollout is enough. */
export interface WaitAdvice extends Labelling {
  /** The mode that the workload then has. */
  mode: Mode;
  seconds: number;
  /** What the pod waits now, if that is too short. */
  presentSeconds: number | null;
  retryPeriod: Timing;
  startup: Timing;
  hasStandby: boolean;
}

/** `claims` are those that the controller would record for the pod. Undefined if the pod asks for no wait. */
export function judgeWait(held: Held, claims: Claim[], setup: Setup, now: number): WaitStatus | undefined {
  const { lock } = held;
  const pod = asLabelled(held.pod, setup);
  const hooked = waitOf(pod.spec);
  const wait = hooked === undefined ? readWait(pod.metadata) : found(hooked);
  if (wait === undefined) return undefined;
  if (wait.type === 'refused') return { seconds: null, state: 'declined', reasons: [wait.finding] };
  const asked = wait.value;
  if (lock.offer === 'open') return { seconds: asked, state: 'waiting', reasons: [] };
  const reasons = hooked === undefined ? whyNoHook(pod, asked, setup) : whyDeclined(held, claims, setup, now);
  return { seconds: asked, state: reasons.length > 0 ? 'declined' : 'possible', reasons };
}

function whyDeclined({ forecast }: Held, claims: Claim[], setup: Setup, now: number): Finding[] {
  if (!setup.preStop) return [{ reason: 'not-pre-stop' }];
  const noSuccessor = forecast?.type === 'none' ? forecast.finding : undefined;
  const { waitReason } = planWait(claims, { gateInPlace: !setup.gateMissing, pointless: noSuccessor, now });
  if (waitReason !== undefined && waitReason !== noSuccessor?.reason)
    return [{ reason: waitReason as Reason }];
  // The controller looks for a successor only once the pod is being deleted.
  return noSuccessor ? [noSuccessor] : [];
}

function whyNoHook(pod: Pod, seconds: number, setup: Setup): Finding[] {
  const settings = readSettings(pod.metadata);
  if (isMirror(pod)) return [{ reason: 'static-pod' }];
  if (settings.type === 'refused') return [{ reason: 'no-wait', detail: 'only an enrolled pod gets it' }];
  if (!setup.preStop) return [{ reason: 'not-pre-stop' }];
  if (pod.metadata.namespace === setup.namespace) return [{ reason: 'own-namespace' }];
  if (injectionOf(pod)?.step === 'no-hook') return [{ reason: 'no-wait' }];
  const { waiting, findings } = assessWait(pod.spec, settings.value, seconds);
  return waiting ? [{ reason: 'no-wait', detail: 'it was admitted without that: recreate it' }] : findings;
}

/** A wait ends when the successor asks, so a margin costs nothing unless none comes. */
const MARGIN = 1.5;
const LEAST_SECONDS = 30;

/** With a standby that asks sooner than this, a wait saves too little to be worth a hook. */
const LONG_POLL_SECONDS = 10;

/** `advice` is what the workload needs to be covered, if it is not. */
export function adviseWait(
  subject: Subject,
  advice: Advice | undefined,
  setup: Setup,
): WaitAdvice | undefined {
  const { held } = subject;
  const { pod, forecast } = held.find((each) => !isDeleting(each.pod)) ?? held[0];
  const [retryPeriod] = held
    .flatMap(({ lock }) => retryPeriodOf(lock) ?? [])
    .sort((a, b) => Number(a.estimated) - Number(b.estimated) || b.seconds - a.seconds);
  const mode = advisedSettings(pod, advice, setup)?.mode;
  if (!retryPeriod || !mode || !held.every((each) => couldOffer(each, held, advice, setup))) return undefined;

  const startup = startupOf(pod);
  // The app's own preStop counts toward the wait, and the replacement starts meanwhile.
  const needed = Math.max(startup.seconds, ownHookSeconds(pod).min) + pollSeconds(retryPeriod);
  const seconds = Math.min(Math.max(Math.ceil((needed * MARGIN) / 10) * 10, LEAST_SECONDS), MAX_WAIT_SECONDS);
  const asked = readWait(asLabelled(pod, setup).metadata);
  const presentSeconds = asked?.type === 'found' ? asked.value : null;
  const wait = { mode, seconds, presentSeconds, retryPeriod, startup, hasStandby: hasStandbyIn(forecast) };
  if (!helps(wait, subject)) return undefined;
  return {
    ...wait,
    labels: { ...advice?.labels },
    annotations: { ...advice?.annotations, [WAIT_ANNOTATION]: `${seconds}s` },
  };
}

function helps(wait: Omit<WaitAdvice, keyof Labelling>, { measured }: Subject): boolean {
  const { seconds, presentSeconds, retryPeriod, startup, hasStandby } = wait;
  if (presentSeconds !== null) {
    // The user's own wait is called too short only on observed times, never on estimates.
    const leastNeeded = (retryPeriod.estimated ? 0 : pollSeconds(retryPeriod)) + seenSeconds(startup);
    return presentSeconds < Math.min(leastNeeded, seconds);
  }
  return !measured?.needsUsOnlyForCrashes && (!hasStandby || pollSeconds(retryPeriod) >= LONG_POLL_SECONDS);
}

function seenSeconds({ seconds, estimated }: Timing): number {
  return estimated ? 0 : seconds;
}

/** Asks the webhook's and the controller's own rules about the pod that would follow from the advice. */
function couldOffer({ pod, forecast }: Held, all: Held[], advice: Advice | undefined, setup: Setup): boolean {
  const served = setup.preStop && !setup.gateMissing && pod.metadata.namespace !== setup.namespace;
  if (!served || forecast?.type !== 'successor' || !ownerOf(pod) || isMirror(pod)) return false;
  const settings = advisedSettings(pod, advice, setup);
  if (!settings || !assessWait(pod.spec, settings, LEAST_SECONDS).waiting) return false;

  const own = all.filter((each) => each.pod === pod);
  const claims = own.flatMap((each) => claimOnceHooked(each, settings, setup) ?? []);
  const isKnown = own.every(({ lock }) => lock.stamp) || whyFutile(pod.spec, settings, false).length === 0;
  return isKnown && claims.length === own.length && whyNoOffer(claims) === undefined;
}

function advisedSettings(pod: Pod, advice: Advice | undefined, setup: Setup): Settings | undefined {
  const settings = readSettings(asLabelled(pod, setup, advice).metadata);
  return settings.type === 'found' && settings.value.mode !== 'observe' ? settings.value : undefined;
}

const HOOK = { name: 'lead', lifecycle: { preStop: { exec: { command: [SHIM_PATH] } } } };

function claimOnceHooked(held: Held, settings: Settings, setup: Setup): Claim | undefined {
  const { pod } = held;
  if (!getsStamp(held, setup)) return undefined;
  const stamp = { type: 'pod', writer: pod.metadata.uid } as const;
  const election = held.election.map((lock) => ({ ...lock, stamp }));
  const claim = claimOf({ pod, settings }, election, [...LOCK_KINDS]);
  return claim?.refusals.length === 0
    ? { ...claim, pod: { ...pod, spec: { ...pod.spec, containers: [HOOK] } } }
    : undefined;
}
