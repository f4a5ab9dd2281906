/** The hooks of a whole pod, and the grace period that they need. */
import type { Container, PodSpec } from '../../model/kubernetes.ts';
import { isFollower, longRunningContainers } from '../../model/pods.ts';
import { probePeriods } from './ending.ts';
import { graceSeconds, hookContainer, unhookContainer } from './hook.ts';
import { add, type PatchOperation } from './patch.ts';
import { ownGraceSeconds, type Waiting } from './wait.ts';

/**
 * A native sidecar gets SIGTERM only when the others have ended, which may be at the end of the grace period, and the
 * kubelet then gives it 2 s more. Its shim cannot see when that is. With half, it is off by a second either way.
 */
const SIDECAR_SECONDS = 1;

export function hookPod(spec: PodSpec, hooked: Container[], waiting: Waiting | undefined): PatchOperation[] {
  const grace = ownGraceSeconds(spec, waiting?.seconds);
  const hook = (c: Container, own: number, ...flags: string[]): PatchOperation[] =>
    hookContainer(c, pathOf(spec, c), [`--grace=${own}`, ...flags]);
  const probes = longRunningContainers(spec).flatMap((c) =>
    probePeriods(spec, c, pathOf(spec, c), waiting && grace),
  );
  const total = grace + (waiting?.seconds ?? 0);
  const period = total === graceSeconds(spec) ? [] : [add('/spec/terminationGracePeriodSeconds', total)];
  if (!waiting) {
    const former = longRunningContainers(spec).filter((c) => isFollower(c) && !hooked.includes(c));
    return [
      ...hooked.flatMap((c) => hook(c, grace)),
      ...former.flatMap((c) => unhookContainer(c, pathOf(spec, c))),
      ...probes,
      ...period,
    ];
  }
  const { seconds, lead, followers } = waiting;
  const graceOf = (c: Container): number => grace + (spec.containers.includes(c) ? 0 : SIDECAR_SECONDS);
  return [
    ...hook(lead, grace, `--wait=${seconds}`, `--followers=${followers.length}`),
    ...followers.flatMap((c) => hook(c, graceOf(c), `--follow=${seconds}`)),
    ...probes,
    ...period,
  ];
}

function pathOf(spec: PodSpec, container: Container): string {
  const sidecar = spec.initContainers?.indexOf(container) ?? -1;
  return sidecar >= 0
    ? `/spec/initContainers/${sidecar}`
    : `/spec/containers/${spec.containers.indexOf(container)}`;
}
