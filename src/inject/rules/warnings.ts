/**
 * What a spec shows that does not stop an injection: the hook will free nothing, or the pod acts where the fence cannot
 * stop it. Such a pod is handed over after exit. The controller, the webhook, `inject` and `status` share these rules.
 */
import type { Settings } from '../../model/enrolment/settings.ts';
import type { PodSpec } from '../../model/kubernetes.ts';
import { longRunningContainers } from '../../model/pods.ts';
import type { Finding } from '../../model/reasons/index.ts';
import { hasSecretToken, hasToken } from '../../model/token.ts';

export function whyFutile(spec: PodSpec, { locks = [], container }: Settings, offline: boolean): Finding[] {
  const because = (detail: string): Finding[] => [{ reason: 'hook-futile', detail }];
  const other = locks.find(({ kind }) => kind !== 'Lease');
  if (other) return because(`${other.kind} ${other.name} is no Lease`);

  const containers = longRunningContainers(spec);
  const withToken = new Set(containers.filter((c) => hasToken(c, spec, offline)).map(({ name }) => name));
  const lost = locks.find((lock) => lock.container && !withToken.has(lock.container));
  if (lost) return because(`${lost.name}@${lost.container} names no container with the pod's token`);

  // If the settings name the electing container, it has been checked already. Otherwise any container may elect.
  const isNamed = container !== undefined || (locks.length > 0 && locks.every((lock) => lock.container));
  const unbound = !isNamed && containers.find((c) => hasSecretToken([c], spec));
  return unbound ? because(`if ${unbound.name} elects: its token, from a Secret, names no pod`) : [];
}
