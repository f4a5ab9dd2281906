/** A hook that is added, and that the spec shows will free nothing. Its author expects a quick handover. */
import type { Settings } from '../../enrolment/rules/settings.ts';
import type { PodSpec } from '../../objects/kubernetes.ts';
import { longRunningContainers } from '../../objects/pods.ts';
import type { Finding } from '../../objects/reasons/index.ts';
import { hasSecretToken, hasToken } from './token.ts';

export function whyFutile(spec: PodSpec, { locks = [], container }: Settings, offline: boolean): Finding[] {
  const other = locks.find(({ kind }) => kind !== 'Lease');
  if (other) return [{ reason: 'hook-futile', detail: `${other.kind} ${other.name} is no Lease` }];

  const containers = longRunningContainers(spec);
  const withToken = new Set(containers.filter((c) => hasToken(c, spec, offline)).map(({ name }) => name));
  const lost = locks.find((lock) => lock.container && !withToken.has(lock.container));
  if (lost)
    return [
      {
        reason: 'hook-futile',
        detail: `${lost.name}@${lost.container} names no container with the pod's token`,
      },
    ];

  // The container in `container` has the pod's token, or there would be no hook.
  const isNamed = container !== undefined || (locks.length > 0 && locks.every((lock) => lock.container));
  const stranger = !isNamed && containers.find((c) => hasSecretToken(c, spec));
  if (!stranger) return [];
  return [
    { reason: 'hook-futile', detail: `if ${stranger.name} elects: its token, from a Secret, names no pod` },
  ];
}
