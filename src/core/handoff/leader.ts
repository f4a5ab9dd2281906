/** The Leader object of a pod: all that its shim will know. */
import type { Claim } from '../holder/claim.ts';
import { clearFor, formatLock } from '../locks/lock.ts';
import { isInjected } from '../pods.ts';
import type { Reason } from '../reasons/index.ts';
import type { LeaderLock, LeaderSpec } from '../records.ts';

/** All fenced pods share one object, which etcd limits in size. */
export const MAX_FENCED_LOCKS = 256;

/** `claims` are one pod's, with rights and rivals checked. Undefined for a standby. */
export function planLeader(claims: Claim[], fenceInstalled: boolean): LeaderSpec | undefined {
  const [first] = claims;
  if (!first) return undefined;
  const { namespace, name } = first.pod.metadata;
  const { mode, clear } = first.settings;
  const locks = claims
    .flatMap((claim) => claim.locks)
    .map((lock): LeaderLock => {
      const { kind, namespace, name, holder } = lock;
      return { kind, namespace, name, holder, clear: clearFor(lock, clear) };
    })
    .sort((a, b) => (formatLock(a) < formatLock(b) ? -1 : 1));

  const spec = { pod: { namespace, name }, mode, locks };
  if (mode !== 'pre-stop') return { ...spec, release: mode === 'observe' ? 'never' : 'after-exit' };
  // One lock that the shim cannot free rules out all, since a fenced pod could not renew it either.
  const tooMany = locks.length > MAX_FENCED_LOCKS ? 'too-many-locks' : undefined;
  const reason = fenceInstalled ? (claims.map(whyNotBeforeStop).find(Boolean) ?? tooMany) : 'not-pre-stop';
  return reason ? { ...spec, release: 'after-exit', reason } : { ...spec, release: 'before-stop' };
}

function whyNotBeforeStop({ pod, uniqueness, locks, obstacle }: Claim): Reason | undefined {
  if (!isInjected(pod.spec)) return 'not-injected';
  if (uniqueness === 'shared') return 'shared-name';
  if (locks.some((lock) => lock.kind === 'ConfigMap')) return 'configmap-lock';
  return obstacle?.reason;
}

/** Fields that a newer release added are ignored, or two releases would rewrite each other's Leaders. */
export function isSameLeader(a: LeaderSpec | undefined, b: LeaderSpec | undefined): boolean {
  return fingerprint(a) === fingerprint(b);
}

function fingerprint(spec: LeaderSpec | undefined): string | undefined {
  if (!spec) return undefined;
  const locks = spec.locks.map((lock) => [formatLock(lock), lock.holder, lock.clear]);
  return JSON.stringify([spec.pod.namespace, spec.pod.name, spec.mode, spec.release, spec.reason, locks]);
}
