/** When each lock would be freed if its holder stopped now, and why no sooner. */
import { enrol } from '../../../model/enrolment/enrol.ts';
import { watches } from '../../../model/enrolment/namespaces.ts';
import type { Mode } from '../../../model/enrolment/settings.ts';
import { planLeader, whyFenceIncomplete } from '../../../handover/rules/leader.ts';
import { type Claim, isOwned } from '../../../holder/rules/claim.ts';
import { identify } from '../../../model/locks/identity.ts';
import { claimBy } from '../../../holder/rules/owner.ts';
import { assessPreStop } from '../../../inject/rules/plan.ts';
import { visibleKinds } from '../../../model/locks/lock.ts';
import type { Finding, Reason } from '../../../model/reasons/index.ts';
import { getsStamp, hasExpired, type Held, type Holding, IF_LABELLED, ownershipOf } from './holders.ts';
import { whyImpersonates } from './pre-stop.ts';
import type { Setup } from './settings.ts';

export type Release = 'before-stop' | 'after-exit' | 'on-expiry';

export interface Coverage {
  mode?: Mode;
  release: Release;
  /** Every reason that applies. Those about the pod come before those about the install. */
  findings: Finding[];
  /** The claims that the controller would record in the pod's Leader. */
  claims?: Claim[];
}

/** The coverage of each lock of one pod. They are judged together, since the hook frees all or none. */
export function coverPod(held: [Held, ...Held[]], setup: Setup): Map<Holding, Coverage> {
  const { pod } = held[0];
  const enrolment = enrol(pod, setup.targets);
  if (enrolment.type === 'refused') {
    return new Map(
      held.map((h) => [h, { release: 'on-expiry', findings: [enrolment.finding, ...installGaps(h, setup)] }]),
    );
  }
  const settings = enrolment.value;
  const { mode } = settings;
  const judged = held.map((holding) => ({
    holding,
    claim: claimBy(ownershipOf(holding, setup), pod.metadata.uid),
  }));
  const owned = judged.flatMap(({ claim }) => claim ?? []).filter(isOwned);
  const [impersonation] = whyImpersonates(held, settings);
  const delays =
    mode === 'pre-stop'
      ? whyAfterExit(
          owned.map((claim) => ({ ...claim, impersonation })),
          setup,
        )
      : [];
  const release = mode === 'pre-stop' && delays.length === 0 ? 'before-stop' : 'after-exit';
  return new Map(
    judged.map(({ holding, claim }): [Holding, Coverage] => {
      const findings = [...claimGaps(claim, holding, setup), ...installGaps(holding, setup)];
      if (mode === 'observe') findings.unshift({ reason: 'observe-only' });
      return [
        holding,
        findings.length > 0
          ? { mode, release: 'on-expiry', findings }
          : { mode, release, findings: delays, claims: owned },
      ];
    }),
  );
}

export function whyNoPod(holding: Holding, setup: Setup, now: number): Finding {
  const { lock } = holding;
  const pods = holding.candidates.filter(({ pod }) => identify(lock.holder, pod));
  // Treat the pods as labelled, because some heartbeat Leases can be recognised only together with their pod.
  const candidates = pods.map(({ pod }) => ({ pod, settings: IF_LABELLED }));
  const ownership = ownershipOf({ ...holding, candidates }, setup);
  const finding = ownership.type === 'unowned' ? ownership.finding : undefined;
  if (finding?.reason === 'protected-lock' || finding?.reason === 'lock-free') return finding;
  if (hasExpired(lock, now)) return { reason: 'lock-expired' };
  if (holding.gone) return { reason: 'holder-gone' };
  if (ownership.claims.length === 0) return { reason: 'no-pod' };
  const names = pods.map(({ pod: { metadata } }) => `${metadata.namespace}/${metadata.name}`);
  return { reason: 'several-pods', detail: `perhaps ${names.slice(0, 5).join(', ')}` };
}

function claimGaps(claim: Claim | undefined, held: Held, setup: Setup): Finding[] {
  if (!claim) return [{ reason: 'no-pod' }];
  const { refusals } = claim;
  // The Lease will soon be stamped with its writer, and then the pod need not name it in `locks`.
  const awaitsStamp = claim.settings.mode !== 'observe' && !claim.settings.locks && getsStamp(held, setup);
  const gaps = refusals.map((refusal): Finding => {
    const lacksName = refusal.reason === 'shared-name' || refusal.reason === 'other-namespace';
    return awaitsStamp && lacksName ? { reason: 'no-stamp' } : refusal;
  });
  return claim.obstacle ? [...gaps, claim.obstacle] : gaps;
}

function installGaps({ pod, lock, election }: Held, setup: Setup): Finding[] {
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
  const reason = planLeader(claims, setup.preStop)?.reason as Reason | undefined;
  if (!claim || !reason) return setup.fenceMissing ? [{ reason: 'fence-missing' }] : [];
  const incomplete = whyFenceIncomplete(claims);
  if (reason !== 'not-injected') return [reason === incomplete?.reason ? incomplete : { reason }];
  if (claim.pod.metadata.namespace === setup.namespace) return [{ reason: 'own-namespace' }];
  const { hooked, findings } = assessPreStop(claim.pod.spec, claim.settings.container);
  return hooked.length > 0 ? [{ reason }] : findings;
}
