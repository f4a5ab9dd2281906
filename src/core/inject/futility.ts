/** A hook that is added, and that the spec shows will free nothing. Its author expects a quick handover. */
import type { Settings } from '../enrolment/settings.ts';
import type { PodSpec } from '../objects.ts';
import { longRunningContainers } from '../pods.ts';
import type { Finding } from '../reasons/index.ts';
import { hasSecretToken } from './token.ts';

export function whyFutile(spec: PodSpec, { locks = [], container }: Settings): Finding[] {
  const other = locks.find(({ kind }) => kind !== 'Lease');
  if (other) return [{ reason: 'hook-futile', detail: `${other.kind} ${other.name} is no Lease` }];

  // A container that is named has a token of the pod, or there would be no hook.
  const stranger =
    container === undefined && longRunningContainers(spec).find((c) => hasSecretToken(c, spec));
  if (!stranger) return [];
  return [
    { reason: 'hook-futile', detail: `if ${stranger.name} elects: its token, from a Secret, names no pod` },
  ];
}
