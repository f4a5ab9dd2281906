/** When each lock would be freed if its holder stopped now, why no sooner, and whether the holder would wait. */
import { enrol } from '../../../model/enrolment/enrol.ts';
import { watches } from '../../../model/enrolment/namespaces.ts';
import { defaultWait } from '../../../model/enrolment/wait.ts';
import { planLeader, whyFenceIncomplete } from '../../../handover/rules/leader.ts';
import { planWait } from '../../../handover/rules/wait.ts';
import { type Claim, isOwned } from '../../../holder/rules/claim.ts';
import { assessPreStop, assessWait } from '../../../inject/rules/plan.ts';
import { injectionOf } from '../../../inject/rules/steps.ts';
import { readWait } from '../../../inject/rules/wait.ts';
import { visibleKinds } from '../../../model/locks/lock.ts';
import { isMirror, waitOf } from '../../../model/pods.ts';
import { type Finding, found, type Reason, type Result } from '../../../model/reasons/index.ts';
import { type Uncovered, uncoveredEndings } from './endings.ts';
import { whyImpersonates } from './pre-stop.ts';
import { claimIn, getsStamp, type PodRow, type PodRows } from './rows.ts';
import { asLabelled, type Setup, whyNotServed } from './settings.ts';
import { type Subject, whyNobodyComes } from './workloads.ts';

export type Release = 'before-stop' | 'after-exit' | 'on-expiry';

export interface Coverage {
  release: Release;
  /** Every reason that applies. Those about the pod come before those about the install. */
  reasons: Finding[];
  uncovered: Uncovered[];
  /** Set if the pod asks to wait. */
  wait?: {
    /** Null if the annotation is not valid. */
    seconds: number | null;
    /** `waiting`: the pod is being deleted, still leads, and offers this lock. */
    state: 'possible' | 'waiting' | 'declined';
    reasons: Finding[];
  };
}

/** The coverage of each lock of one pod. They are judged together, since the hook frees all or none. */
export function coverPod(own: PodRows, subject: Subject, setup: Setup, now: number): [PodRow, Coverage][] {
  const [{ settings }] = own;
  const claims = own.map((row) => claimIn(row, setup));
  const impersonation = whyImpersonates(own[0]);
  const owned = claims.flatMap((claim) => (claim && isOwned(claim) ? { ...claim, impersonation } : []));
  const delays = settings?.mode === 'pre-stop' ? whyAfterExit(owned, setup) : [];
  const release = settings?.mode === 'pre-stop' && delays.length === 0 ? 'before-stop' : 'after-exit';

  const asked = askedWait(own[0], setup);
  const declined = asked?.type === 'found' ? whyNoWait(owned, asked.value, subject, { setup, now }) : [];
  return own.map((row, i) => {
    const gaps = [...podGaps(row, claims[i], setup), ...installGaps(row, setup)];
    // A lock that is not covered is not offered either, and for the same reasons.
    const wait = asked && waitFor(row, asked, gaps.length > 0 ? gaps : declined);
    const verdict: Pick<Coverage, 'release' | 'reasons'> =
      gaps.length > 0 ? { release: 'on-expiry', reasons: gaps } : { release, reasons: delays };
    return [row, { ...verdict, wait, uncovered: uncoveredEndings(row, subject, setup, gaps[0]) }];
  });
}

function askedWait({ pod, settings }: PodRow, setup: Setup): Result<number> | undefined {
  const hooked = waitOf(pod.spec);
  const annotated = hooked === undefined ? readWait(asLabelled(pod, setup).metadata) : found(hooked);
  const implied = settings && !isMirror(pod) ? defaultWait(settings.mode) : undefined;
  return annotated ?? (implied === undefined ? undefined : found(implied));
}

function waitFor({ lock }: PodRow, asked: Result<number>, reasons: Finding[]): Coverage['wait'] {
  if (asked.type === 'refused') return { seconds: null, state: 'declined', reasons: [asked.finding] };
  if (lock.offer === 'open') return { seconds: asked.value, state: 'waiting', reasons: [] };
  return { seconds: asked.value, state: reasons.length > 0 ? 'declined' : 'possible', reasons };
}

function podGaps(row: PodRow, claim: Claim | undefined, setup: Setup): Finding[] {
  const enrolment = enrol(row.pod, setup.targets);
  if (enrolment.type === 'refused') return [enrolment.finding];
  const { mode, locks } = enrolment.value;
  const refusals = claim ? whyNeverFreed(claim) : [{ reason: 'no-pod' } as const];
  if (mode === 'observe') return [{ reason: 'observe-only' }, ...refusals];
  if (locks || !getsStamp(row, setup)) return refusals;
  // The Lease will soon be stamped with its writer, and then the pod need not name it in `locks`.
  return refusals.map((refusal) =>
    refusal.reason === 'shared-name' || refusal.reason === 'other-namespace'
      ? { reason: 'no-stamp' }
      : refusal,
  );
}

function whyNeverFreed({ refusals, obstacle, acquiredAt, renewedAt }: Claim): Finding[] {
  const hasTimes = acquiredAt !== undefined && renewedAt !== undefined;
  return [...refusals, obstacle, hasTimes ? undefined : ({ reason: 'no-times' } as const)].filter(
    (finding) => finding !== undefined,
  );
}

function installGaps({ pod, lock, election }: PodRow, setup: Setup): Finding[] {
  const gaps: Finding[] = [];
  if (setup.state === 'absent') gaps.push({ reason: 'not-installed' });
  if (setup.controllerDown) gaps.push({ reason: 'controller-down' });
  for (const namespace of new Set([pod.metadata.namespace, lock.namespace])) {
    if (!watches(setup, namespace)) gaps.push({ reason: 'namespace-not-watched', detail: namespace });
  }
  const visible = visibleKinds(setup, lock.namespace);
  for (const { kind } of election.filter((half) => !visible.includes(half.kind))) {
    const reason = kind === 'ConfigMap' ? 'configmaps-not-watched' : 'endpoints-not-watched';
    gaps.push({ reason, detail: lock.namespace });
  }
  return gaps;
}

/** The controller's own decision for a pre-stop pod, with the cause of a missing hook spelled out. */
function whyAfterExit(claims: Claim[], setup: Setup): Finding[] {
  const [claim] = claims;
  const reason = planLeader(claims, setup.hasFence)?.reason as Reason | undefined;
  if (!claim || !reason) return setup.fenceMissing ? [{ reason: 'fence-missing' }] : [];
  const incomplete = whyFenceIncomplete(claims);
  if (reason !== 'not-injected') return [reason === incomplete?.reason ? incomplete : { reason }];
  const unserved = whyNotServed(claim.pod, setup);
  if (unserved) return [unserved];
  const { hooked, findings } = assessPreStop(claim.pod.spec, claim.settings.container);
  return hooked.length > 0 ? [{ reason }] : findings;
}

/** The webhook's decision for a pod that lacks the hook for a wait, and the controller's for one that has it. */
function whyNoWait(
  claims: Claim[],
  seconds: number,
  subject: Subject,
  { setup, now }: { setup: Setup; now: number },
): Finding[] {
  if (!claims[0]) return [];
  const { pod, settings } = claims[0];
  const unserved = whyNotServed(pod, setup);
  if (waitOf(pod.spec) === undefined) {
    if (unserved) return [unserved];
    if (injectionOf(pod)?.step === 'no-hook') return [{ reason: 'no-wait' }];
    const { waiting, findings } = assessWait(pod.spec, settings, seconds);
    return waiting ? [{ reason: 'no-wait', detail: 'it was admitted without that: recreate it' }] : findings;
  }
  if (!setup.preStop) return [{ reason: 'not-pre-stop' }];
  const pointless = whyNobodyComes(pod, subject);
  const { waitReason } = planWait(claims, { gateInPlace: !setup.gateMissing, pointless, now });
  if (waitReason !== undefined && waitReason !== pointless?.reason) return [{ reason: waitReason as Reason }];
  // The controller looks for a successor only once the pod is being deleted.
  return pointless ? [pointless] : [];
}
