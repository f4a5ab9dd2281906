/** The hooks of a whole pod, and the grace period that they need. */
import type { Container, PodSpec } from '../../objects/kubernetes.ts';
import { isFollower } from '../../objects/pods.ts';
import { graceSeconds, hookContainer, unhookContainer } from './hook.ts';
import { add, type PatchOperation } from './patch.ts';
import { ownGraceSeconds, type Waiting } from './wait.ts';

export function hookPod(spec: PodSpec, hooked: Container[], waiting: Waiting | undefined): PatchOperation[] {
  const grace = ownGraceSeconds(spec, waiting?.seconds);
  const hook = (c: Container, ...flags: string[]): PatchOperation[] =>
    hookContainer(c, pathOf(spec, c), [`--grace=${grace}`, ...flags]);
  const total = grace + (waiting?.seconds ?? 0);
  const period = total === graceSeconds(spec) ? [] : [add('/spec/terminationGracePeriodSeconds', total)];
  if (!waiting) {
    const former = spec.containers.filter((c) => isFollower(c) && !hooked.includes(c));
    return [
      ...hooked.flatMap((c) => hook(c)),
      ...former.flatMap((c) => unhookContainer(c, pathOf(spec, c))),
      ...period,
    ];
  }
  const { seconds, lead, followers } = waiting;
  return [
    ...hook(lead, `--wait=${seconds}`, `--followers=${followers.length}`),
    ...followers.flatMap((c) => hook(c, `--follow=${seconds}`)),
    ...period,
  ];
}

function pathOf(spec: PodSpec, container: Container): string {
  const sidecar = spec.initContainers?.indexOf(container) ?? -1;
  return sidecar >= 0
    ? `/spec/initContainers/${sidecar}`
    : `/spec/containers/${spec.containers.indexOf(container)}`;
}
