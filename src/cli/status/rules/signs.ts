/** Hints in a pod's commands and environment. They shape advice, and never a release. */
import type { Lock } from '../../../objects/locks/lock.ts';
import type { Pod } from '../../../objects/kubernetes.ts';
import { longRunningContainers } from '../../../objects/pods.ts';

export { outsideCredentials } from '../../../inject/rules/outside-api.ts';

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
