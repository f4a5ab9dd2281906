/** Decides what a pod's Leader says. The Leader is all that the shim knows of its locks. */
import { MAX_FENCED_LOCKS, type LeaderLock, type LeaderSpec } from '../../model/records.ts';
import { groupBy } from '../../model/group-by.ts';
import type { Claim } from '../../holder/rules/claim.ts';
import { canBeStamped } from '../../holder/rules/watching.ts';
import { whyUnfenceable } from '../../model/outside-api.ts';
import { clearFor, formatLock, type Lock } from '../../model/locks/lock.ts';
import type { Pod } from '../../model/kubernetes.ts';
import { isInjected, ownerOf } from '../../model/pods.ts';
import type { Finding, Reason } from '../../model/reasons/index.ts';

/** `claims` are one pod's, with rights and rivals checked. Undefined for a standby. */
export function planLeader(claims: Claim[], fenceInstalled: boolean): LeaderSpec | undefined {
  const [first] = claims;
  if (!first) return undefined;
  const { namespace, name } = first.pod.metadata;
  const { mode, clear } = first.settings;
  const locks = claims
    .flatMap(({ locks, knownBy }) =>
      locks.map((lock): LeaderLock => {
        const { kind, namespace, name, holder } = lock;
        return { kind, namespace, name, holder, clear: clearFor(lock, clear), knownBy };
      }),
    )
    .sort((a, b) => (formatLock(a) < formatLock(b) ? -1 : 1));

  const spec = { pod: { namespace, name }, mode, locks };
  if (mode === 'observe') return { ...spec, release: 'never' };
  // A replica that never saw the earlier pod with this holder string learns of it from this reason.
  if (claims.some(({ obstacle }) => obstacle?.reason === 'fixed-holder'))
    return { ...spec, release: 'after-exit', reason: 'fixed-holder' };
  if (mode !== 'pre-stop') return { ...spec, release: 'after-exit' };
  const reason = fenceInstalled ? whyAfterExit(claims, locks.length) : 'not-pre-stop';
  return reason ? { ...spec, release: 'after-exit', reason } : { ...spec, release: 'before-stop' };
}

/** If one lock cannot be freed before exit, none is: a fenced pod could no longer renew the one that it kept. */
function whyAfterExit(claims: Claim[], locks: number): Reason | undefined {
  const tooMany = locks > MAX_FENCED_LOCKS ? 'too-many-locks' : undefined;
  return claims.map(whyNotBeforeStop).find(Boolean) ?? tooMany ?? whyFenceIncomplete(claims)?.reason;
}

/** Why a fence would not stop the pod of these claims. It may still offer its locks, and hand them over after exit. */
export function whyFenceIncomplete(claims: Claim[]): Finding | undefined {
  const [sign] = claims[0] ? whyUnfenceable(claims[0].pod, claims[0].settings) : [];
  return sign ?? claims.find(({ impersonation }) => impersonation)?.impersonation;
}

/** Why the lock must not look free while its pod runs, whether by a release or by an offer. */
export function whyNotBeforeStop({ pod, locks, knownBy, obstacle }: Claim): Reason | undefined {
  if (!isInjected(pod.spec)) return 'not-injected';
  const lasting = locks.map((lock) => whyNeverBeforeStop(pod, lock)).find(Boolean);
  // Nothing but a stamp shows that the elector writes as the pod, and so that the fence will stop it.
  return lasting ?? obstacle?.reason ?? (knownBy === 'stamp' ? undefined : 'no-stamp');
}

export function whyNeverBeforeStop(pod: Pod, lock: Lock): Reason | undefined {
  if (lock.kind !== 'Lease') return lock.kind === 'ConfigMap' ? 'configmap-lock' : 'endpoints-lock';
  if (signalsStop(pod, lock)) return 'signals-stop';
  if (!canBeStamped(lock)) return 'short-lease';
  return lock.stamp?.type === 'not-a-pod' ? 'not-a-pod' : undefined;
}

const BUILT_IN_OWNERS = ['ReplicaSet', 'ReplicationController', 'StatefulSet', 'DaemonSet', 'Job', 'Node'];

/**
 * A CloudNativePG replica promotes itself when it reads a blank holder, and no fence stops a database. The general
 * sign is a pod that an operator makes for a custom resource, with a Lease that stands for that same resource.
 */
function signalsStop(pod: Pod, { name, owners = [] }: Lock): boolean {
  if (pod.metadata.labels?.['cnpg.io/cluster'] === name) return true;
  const owner = ownerOf(pod);
  if (!owner || BUILT_IN_OWNERS.includes(owner.kind)) return false;
  return name === owner.name || owners.includes(`${owner.kind}/${owner.name}`);
}

/** It leaves out the phase, `stop`, and any field that a newer release has added. */
export function isSameLeader(a: LeaderSpec | undefined, b: LeaderSpec | undefined): boolean {
  return fingerprint(a) === fingerprint(b);
}

/** The locks that the two list differently, or all if they differ on the release, which any lock can change. */
export function locksInDispute(a: LeaderSpec | undefined, b: LeaderSpec | undefined): LeaderLock[] {
  const all = [a, b].flatMap((spec) => spec?.locks ?? []);
  if (a?.release !== b?.release || a?.reason !== b?.reason) return all;
  return [...groupBy(all, (lock) => [fingerprintOfLock(lock)]).values()].flatMap((same) =>
    same.length === 1 ? same : [],
  );
}

function fingerprint(spec: LeaderSpec | undefined): string | undefined {
  if (!spec) return undefined;
  const { pod, mode, release, reason, wait, waitUntil, waitReason } = spec;
  const locks = spec.locks.map(fingerprintOfLock);
  const waiting = [wait, waitUntil, waitReason, spec.longerGrace];
  return JSON.stringify([pod.namespace, pod.name, mode, release, reason, waiting, locks]);
}

function fingerprintOfLock(lock: LeaderLock): string {
  return JSON.stringify([formatLock(lock), lock.holder, lock.clear, lock.knownBy]);
}
