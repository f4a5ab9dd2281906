/** Hints in a pod's commands and environment. They shape advice, and never a release. */
import type { Lock } from '../locks/lock.ts';
import type { Pod } from '../objects.ts';
import { longRunningContainers } from '../pods.ts';
import type { Finding } from '../reasons/index.ts';

/** Whether the pod names the lock, or is named as its writer: a Go program's field manager is its binary. */
export function mentions(pod: Pod, lock: Lock): boolean {
  return longRunningContainers(pod.spec).some(({ name, command = [], args = [], env = [] }) => {
    const programs = [name, command[0]?.split('/').at(-1)];
    const values = [
      ...[...command, ...args].map((word) => word.split('=').at(-1)),
      ...env.map((v) => v.value),
    ];
    return (
      [...programs, ...values].includes(lock.name) ||
      // Every kubebuilder operator is called manager.
      (lock.writer !== undefined && lock.writer !== 'manager' && programs.includes(lock.writer))
    );
  });
}

/** What workload identity webhooks and charts set for the three large clouds. */
const CLOUD_VARIABLE =
  /^(AWS_(ROLE_ARN|ACCESS_KEY_ID|CONTAINER_CREDENTIALS_FULL_URI)|GOOGLE_APPLICATION_CREDENTIALS|AZURE_CLIENT_ID)$/;
const OUTSIDE_FLAG = /^--?(?:csi-address|cloud-provider)(?==|$)/;

export function outsideCredentials(pod: Pod): Finding[] {
  const [sign] = longRunningContainers(pod.spec).flatMap(({ command = [], args = [], env = [] }) => [
    ...env.map(({ name }) => name).filter((name) => CLOUD_VARIABLE.test(name)),
    ...[...command, ...args].flatMap((word) => OUTSIDE_FLAG.exec(word)?.[0] ?? []),
  ]);
  return sign ? [{ reason: 'outside-credentials', detail: `it has ${sign}` }] : [];
}
