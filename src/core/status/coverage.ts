/** When each lock would be freed if its holder stopped now, and why no sooner. */
import { enrol } from '../enrolment/enrol.ts';
import type { Mode, Settings } from '../enrolment/settings.ts';
import { claimOf } from '../holder/claim.ts';
import { assessPreStop } from '../inject/plan.ts';
import type { Pod } from '../objects.ts';
import { isInjected, serviceAccountOf } from '../pods.ts';
import type { Finding } from '../reasons/index.ts';
import { hasExpired, type Held, type Holding, uniquenessOf } from './holdings.ts';
import { isWatched, type Setup } from './setup.ts';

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
  const gaps = new Map(held.map((h) => [h, [...podGaps(h, settings, setup), ...installGaps(h, setup)]]));
  const covered = held.filter((h) => gaps.get(h)?.length === 0);
  const delays = mode === 'pre-stop' ? [...lockDelays(covered), ...hookDelays(pod, settings, setup)] : [];
  const release = mode === 'pre-stop' && delays.length === 0 ? 'before-stop' : 'after-exit';
  return new Map(
    [...gaps].map(([holding, findings]): [Holding, Coverage] => [
      holding,
      findings.length > 0 ? { mode, release: 'on-expiry', findings } : { mode, release, findings: delays },
    ]),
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

function podGaps(held: Reviewed, settings: Settings, setup: Setup): Finding[] {
  const { pod, lock, election } = held;
  const claim = claimOf({ pod, settings }, election, setup.configMapLocks.includes(lock.namespace));
  const obstacle = claim && ('reason' in claim ? claim : claim.obstacle);
  const gaps: Finding[] = obstacle ? [obstacle] : [];
  if (settings.mode === 'observe') gaps.push({ reason: 'observe-only' });
  if (held.denied) gaps.push({ reason: 'access-denied', detail: serviceAccountOf(pod) });
  const rival = held.candidates.find((other) => isRival(other, pod, setup));
  if (rival) gaps.push({ reason: 'rival-pod', detail: rival.metadata.name });
  return gaps;
}

function isRival(other: Pod, pod: Pod, { targets }: Setup): boolean {
  const account = serviceAccountOf(pod);
  if (other === pod || other.metadata.namespace !== pod.metadata.namespace) return false;
  if (serviceAccountOf(other) !== account) return false;
  // Static pods have no account, and are told apart by their target.
  return account !== undefined || enrol(other, targets) === enrol(pod, targets);
}

function installGaps({ pod, lock, election }: Held, setup: Setup): Finding[] {
  const gaps: Finding[] = [];
  if (setup.state === 'absent') gaps.push({ reason: 'not-installed' });
  if (setup.controllerDown) gaps.push({ reason: 'controller-down' });
  for (const namespace of new Set([pod.metadata.namespace, lock.namespace])) {
    if (!isWatched(setup, namespace)) gaps.push({ reason: 'namespace-not-watched', detail: namespace });
  }
  if (election.some(({ kind }) => kind === 'ConfigMap') && !setup.configMapLocks.includes(lock.namespace)) {
    gaps.push({ reason: 'configmaps-not-watched', detail: lock.namespace });
  }
  return gaps;
}

/** Why these locks cannot be freed by a hook, whatever the pod. */
export function lockDelays(held: Held[]): Finding[] {
  const delays: Finding[] = [];
  if (held.some(({ pod, lock }) => uniquenessOf(pod, lock) === 'shared'))
    delays.push({ reason: 'shared-name' });
  if (held.some(({ election }) => election.some(({ kind }) => kind === 'ConfigMap'))) {
    delays.push({ reason: 'configmap-lock' });
  }
  return delays;
}

function hookDelays(pod: Pod, { container }: Settings, setup: Setup): Finding[] {
  if (!setup.preStop) return [{ reason: 'not-pre-stop' }];
  if (isInjected(pod.spec)) return setup.fenceMissing ? [{ reason: 'fence-missing' }] : [];
  if (pod.metadata.namespace === setup.namespace) return [{ reason: 'own-namespace' }];
  const { hooked, findings } = assessPreStop(pod.spec, container);
  return hooked.length > 0 ? [{ reason: 'not-injected' }] : findings;
}
