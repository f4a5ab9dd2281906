/** The ways in which a leader can end, and what would keep a successor waiting in each. */
import { whyNeverBeforeStop } from '../../../handover/rules/leader.ts';
import type { Pod } from '../../../model/kubernetes.ts';
import { isDeleting, isFinished, longRunningContainers, waitOf } from '../../../model/pods.ts';
import type { Finding } from '../../../model/reasons/index.ts';
import { isBeyondStrangers, whyNotReplaced } from '../../../model/replacement.ts';
import { harmlessContainers, onlyActors } from '../../../model/sidecars.ts';
import type { PodRow } from './rows.ts';
import { NO_KUBE_SYSTEM, type Setup } from './settings.ts';
import type { Subject } from './workloads.ts';

/** `rollout` stands for every deletion, an eviction too. In an `outage` the leader exits while the API server is away. */
const ENDINGS = ['rollout', 'crash', 'outage', 'lost-node'] as const;

export interface Uncovered extends Finding {
  ending: (typeof ENDINGS)[number];
}

/**
 * `unfreed` says why the lock is never freed, if so. An ending's own obstacle goes before that, so that the owner
 * learns of all of them before the first rollout.
 */
export function uncoveredEndings(
  row: PodRow,
  { members, rows }: Subject,
  setup: Setup,
  unfreed?: Finding,
): Uncovered[] {
  const { pod, lock, settings } = row;
  const kept: Finding | undefined = settings?.onCrash === 'keep' ? { reason: 'on-crash-keep' } : undefined;
  const crash = kept ?? whyKeptAfterCrash(row);
  const expiry: Finding | undefined = (lock.durationSeconds ?? 0) > 1 ? kept : { reason: 'no-expiry' };
  const isElsewhere = (peer: Pod): boolean =>
    peer.spec.nodeName !== pod.spec.nodeName && !isDeleting(peer) && !isFinished(peer);
  const hasStandby = members.some((peer) => isElsewhere(peer) && runs(peer));
  const obstacles = {
    rollout: undefined,
    crash,
    outage: crash ?? expiry,
    'lost-node': hasStandby
      ? undefined
      : (expiry ??
        whyStranded(row, setup, whyElsewhere(row, rows) ?? unfreed) ??
        whyLeftToPeer(pod, members.find(isElsewhere))),
  };
  return ENDINGS.flatMap((ending) => {
    const finding = obstacles[ending] ?? unfreed;
    return finding ? { ending, ...finding } : [];
  });
}

/** A pod whose container keeps crashing has the phase Running too. */
function runs({ status }: Pod): boolean {
  return status?.phase === 'Running' && (status.containerStatuses ?? []).every(({ state }) => state?.running);
}

/** The controller replaces no leader that has a peer elsewhere, even if that peer never starts. */
function whyLeftToPeer(pod: Pod, peer: Pod | undefined): Finding | undefined {
  return peer && !isDeleting(pod)
    ? { reason: 'no-successor', detail: `${peer.metadata.name} does not run` }
    : undefined;
}

function whyKeptAfterCrash({ pod, election, settings }: PodRow): Finding | undefined {
  const named = settings ? onlyActors(settings, pod.metadata.namespace, election) : [];
  const harmless = harmlessContainers(pod.spec, named);
  const actors = longRunningContainers(pod.spec).flatMap(({ name }) => (harmless.includes(name) ? [] : name));
  return actors.length > 1
    ? { reason: 'container-running', detail: `it has ${actors.join(', ')}` }
    : undefined;
}

/** Why the controller would not replace the pod on a lost node. What no label can mend comes first. */
function whyStranded(row: PodRow, setup: Setup, unfreed?: Finding): Finding | undefined {
  const { pod, lock, settings } = row;
  const off: Finding = {
    reason: 'replace-pods-off',
    detail: setup.preStop ? undefined : 'since preStop.enabled is off',
  };
  const obstacle =
    whyNotReplaced(pod) ?? (setup.replacePods ? (whyNeverStamped(row, setup) ?? unfreed) : off);
  if (obstacle) return obstacle;
  if (settings?.mode !== 'enabled' && waitOf(pod.spec) === undefined) return { reason: 'not-waiting' };
  return lock.stamp?.type === 'pod' ? undefined : { reason: 'no-stamp', detail: NEEDS_STAMP };
}

/** One lock that no stranger could have forged is enough for the controller to replace the pod. */
function whyElsewhere(row: PodRow, rows: PodRow[]): Finding | undefined {
  const counts = ({ lock, pod, settings }: PodRow): boolean =>
    pod === row.pod && isBeyondStrangers(lock, pod, settings);
  return counts(row) || rows.some(counts) ? undefined : { reason: 'lock-elsewhere' };
}

const NEEDS_STAMP = 'only a stamped leader is replaced';

function whyNeverStamped({ pod, lock }: PodRow, setup: Setup): Finding | undefined {
  if (lock.stamp?.type === 'pod') return undefined;
  if (setup.withoutWebhook.includes(lock.namespace))
    return { reason: 'no-stamp', detail: `${NEEDS_STAMP}, and ${NO_KUBE_SYSTEM}` };
  const reason = whyNeverBeforeStop(pod, lock);
  return reason && { reason, detail: NEEDS_STAMP };
}
