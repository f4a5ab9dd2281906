/** Which workloads should wait for a successor, and for how long. */
import { type Mode, readSettings, type Settings } from '../../../model/enrolment/settings.ts';
import { claimOf } from '../../../holder/rules/claim.ts';
import { assessWait } from '../../../inject/rules/plan.ts';
import { readWait } from '../../../inject/rules/wait.ts';
import { MAX_WAIT_SECONDS } from '../../../model/enrolment/wait.ts';
import { whyFutile } from '../../../inject/rules/warnings.ts';
import { LOCK_KINDS } from '../../../model/locks/lock.ts';
import { SHIM_PATH, WAIT_ANNOTATION } from '../../../model/names.ts';
import { isDeleting, isMirror, ownerOf } from '../../../model/pods.ts';
import { whyNoOffer } from '../../../handover/rules/wait.ts';
import type { Advice } from './advice.ts';
import { byPod, getsStamp, type PodRows } from './rows.ts';
import { ownHookSeconds } from './pre-stop.ts';
import { asLabelled, type Labelling, type Setup, whyNotServed } from './settings.ts';
import { pollSeconds, retryPeriodOf, startupOf, type Timing } from './timings.ts';
import { hasStandbyFor, type Subject, whyNobodyComes } from './workloads.ts';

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
  const { rows } = subject;
  const { pod } = rows.find((row) => !isDeleting(row.pod)) ?? rows[0];
  const [retryPeriod] = rows
    .flatMap(({ lock }) => retryPeriodOf(lock) ?? [])
    .sort((a, b) => Number(a.estimated) - Number(b.estimated) || b.seconds - a.seconds);
  const settings = readSettings(asLabelled(pod, setup, advice).metadata);
  if (!retryPeriod || settings.type === 'refused' || settings.value.mode === 'observe') return undefined;
  const { mode } = settings.value;
  const couldWait = (own: PodRows): boolean =>
    couldOffer(own, settings.value, setup) && !whyNobodyComes(own[0].pod, subject);
  if (!byPod(rows).every(couldWait)) return undefined;

  const startup = startupOf(pod);
  // The app's own preStop counts toward the wait, and the replacement starts meanwhile.
  const needed = Math.max(startup.seconds, ownHookSeconds(pod).min) + pollSeconds(retryPeriod);
  const seconds = Math.min(Math.max(Math.ceil((needed * MARGIN) / 10) * 10, LEAST_SECONDS), MAX_WAIT_SECONDS);
  const asked = readWait(asLabelled(pod, setup).metadata);
  const presentSeconds = asked?.type === 'found' ? asked.value : null;
  const wait = {
    mode,
    seconds,
    presentSeconds,
    retryPeriod,
    startup,
    hasStandby: hasStandbyFor(pod, subject),
  };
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
    const leastNeeded =
      (retryPeriod.estimated ? 0 : pollSeconds(retryPeriod)) + (startup.estimated ? 0 : startup.seconds);
    return presentSeconds < Math.min(leastNeeded, seconds);
  }
  return !measured?.needsUsOnlyForCrashes && (!hasStandby || pollSeconds(retryPeriod) >= LONG_POLL_SECONDS);
}

const HOOK = { name: 'lead', lifecycle: { preStop: { exec: { command: [SHIM_PATH] } } } };

/** Asks the webhook's and the controller's own rules about one pod, as if it had these settings, a hook and stamps. */
function couldOffer(own: PodRows, settings: Settings, setup: Setup): boolean {
  const [{ pod }] = own;
  if (whyNotServed(pod, setup) || setup.gateMissing || !ownerOf(pod) || isMirror(pod)) return false;
  if (!assessWait(pod.spec, settings, LEAST_SECONDS).waiting) return false;
  if (own.some(({ lock }) => !lock.stamp) && whyFutile(pod.spec, settings, false).length > 0) return false;

  const stamp = { type: 'pod', writer: pod.metadata.uid } as const;
  const hooked = { ...pod, spec: { ...pod.spec, containers: [HOOK] } };
  const claims = own.flatMap((row) => {
    const claim = claimOf(
      { pod, settings },
      row.election.map((lock) => ({ ...lock, stamp })),
      [...LOCK_KINDS],
    );
    return getsStamp(row, setup) && claim?.refusals.length === 0 ? { ...claim, pod: hooked } : [];
  });
  return claims.length === own.length && whyNoOffer(claims) === undefined;
}
