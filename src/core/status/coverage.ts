/** When each lock would be freed if its holder stopped now, and why no sooner. */
import { enrol } from '../enrolment/enrol.ts';
import { watches } from '../enrolment/namespaces.ts';
import type { Mode } from '../enrolment/settings.ts';
import { planLeader } from '../handoff/leader.ts';
import { findRival } from '../handoff/rivals.ts';
import { type Claim, claimOf } from '../holder/claim.ts';
import { assessPreStop } from '../inject/plan.ts';
import { serviceAccountOf } from '../pods.ts';
import type { Finding, Reason } from '../reasons/index.ts';
import { hasExpired, type Held, type Holding } from './holdings.ts';
import type { Setup } from './setup.ts';

export type Release = 'before-stop' | 'after-exit' | 'on-expiry';

export interface Coverage {
  mode?: Mode;
  release: Release;
  /** All that apply. Those about the pod come before those about the install. */
  findings: Finding[];
}

/** A lock and its pod, with the API server's word on whether that pod may write it. */
export type Reviewed = Held & { denied?: boolean };

/** The coverage of each lock of one pod. They are judged together, since the hook frees all or none. */
export function coverPod(held: [Reviewed, ...Reviewed[]], setup: Setup): Map<Holding, Coverage> {
  const { pod } = held[0];
  const settings = enrol(pod, setup.targets);
  if ('reason' in settings) {
    return new Map(
      held.map((h) => [h, { release: 'on-expiry', findings: [settings, ...installGaps(h, setup)] }]),
    );
  }
  const { mode } = settings;
  const judged = held.map((holding) => {
    const visible = setup.configMapLocks.includes(holding.lock.namespace);
    return { holding, claim: claimOf({ pod, settings }, holding.election, visible) };
  });
  const upheld = judged.flatMap(({ holding, claim }) =>
    claim && 'holder' in claim && !holding.denied ? claim : [],
  );
  const delays = mode === 'pre-stop' ? whyAfterExit(upheld, setup) : [];
  const release = mode === 'pre-stop' && delays.length === 0 ? 'before-stop' : 'after-exit';
  return new Map(
    judged.map(({ holding, claim }): [Holding, Coverage] => {
      const findings = [...claimGaps(claim, holding, setup), ...installGaps(holding, setup)];
      if (mode === 'observe') findings.unshift({ reason: 'observe-only' });
      return [
        holding,
        findings.length > 0 ? { mode, release: 'on-expiry', findings } : { mode, release, findings: delays },
      ];
    }),
  );
}

export function whyNoPod({ lock, candidates }: Holding, now: number): Finding {
  if (lock.protection) return { reason: 'protected-lock', detail: lock.protection };
  if (lock.holder === '') return { reason: 'lock-free' };
  if (hasExpired(lock, now)) return { reason: 'lock-expired' };
  if (candidates.length === 0) return { reason: 'no-pod' };
  const names = candidates.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
  return { reason: 'several-pods', detail: `perhaps ${names.slice(0, 5).join(', ')}` };
}

function claimGaps(claim: Claim | Finding | undefined, held: Reviewed, { targets }: Setup): Finding[] {
  const { pod, denied, candidates } = held;
  const access: Finding[] = denied ? [{ reason: 'access-denied', detail: serviceAccountOf(pod) }] : [];
  if (!claim) return access;
  if ('reason' in claim) return [claim, ...access];
  const neighbours = candidates.filter(({ metadata }) => metadata.namespace === pod.metadata.namespace);
  const rival = findRival(claim, neighbours, targets);
  const contest: Finding[] = rival ? [{ reason: 'rival-pod', detail: rival.metadata.name }] : [];
  return [...(claim.obstacle ? [claim.obstacle] : []), ...access, ...contest];
}

function installGaps({ pod, lock, election }: Held, setup: Setup): Finding[] {
  const gaps: Finding[] = [];
  if (setup.state === 'absent') gaps.push({ reason: 'not-installed' });
  if (setup.controllerDown) gaps.push({ reason: 'controller-down' });
  for (const namespace of new Set([pod.metadata.namespace, lock.namespace])) {
    if (!watches(setup, namespace)) gaps.push({ reason: 'namespace-not-watched', detail: namespace });
  }
  if (election.some(({ kind }) => kind === 'ConfigMap') && !setup.configMapLocks.includes(lock.namespace)) {
    gaps.push({ reason: 'configmaps-not-watched', detail: lock.namespace });
  }
  return gaps;
}

/** The controller's own decision for a pre-stop pod, with the cause of a missing hook spelled out. */
function whyAfterExit(claims: Claim[], setup: Setup): Finding[] {
  const [claim] = claims;
  const reason = planLeader(claims, setup.preStop)?.reason as Reason | undefined;
  if (!claim || !reason) return setup.fenceMissing ? [{ reason: 'fence-missing' }] : [];
  if (reason !== 'not-injected') return [{ reason }];
  if (claim.pod.metadata.namespace === setup.namespace) return [{ reason: 'own-namespace' }];
  const { hooked, findings } = assessPreStop(claim.pod.spec, claim.settings.container);
  return hooked.length > 0 ? [{ reason }] : findings;
}
