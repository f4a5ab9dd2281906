/** A lock that still names a pod which no longer exists. */
import { namesInHolder } from '../../../holder/rules/identity.ts';
import type { Holding } from './holdings.ts';
import type { Workload } from './workloads.ts';

/** The letters of which Kubernetes makes a template's hash and a pod's suffix. */
const RANDOM = '[bcdfghjklmnpqrstvwxz2456789]';
const POD_NAMES: Record<string, RegExp> = {
  Deployment: RegExp(`^(.+)-${RANDOM}{6,10}-${RANDOM}{5}$`),
  DaemonSet: RegExp(`^(.+)-${RANDOM}{5}$`),
  StatefulSet: /^(.+)-\d+$/,
};

/**
 * Undefined if the holder may exist. The workload is null if only the stamp shows that it was a pod.
 * `seen` is the one namespace whose pods were listed, or undefined if all were.
 */
export function goneHolder(
  { lock, candidates, pod }: Holding,
  workloads: Workload[],
  seen: string | undefined,
): Holding['gone'] {
  const writer = lock.stamp?.type === 'pod' ? lock.stamp.writer : undefined;
  // Only a stamp tells a StatefulSet's pod from its replacement.
  const mayExist = candidates.some(({ pod: { metadata } }) => (writer ?? metadata.uid) === metadata.uid);
  if (pod || mayExist || lock.holder === '' || lock.protection) return undefined;
  if (seen !== undefined && lock.namespace !== seen) return undefined;
  const workload = workloadNamedIn(lock, workloads);
  if (workload) return { workload };
  return writer !== undefined && seen === undefined ? { workload: null } : undefined;
}

/** The one workload whose pods have such names. Only a Deployment's are distinct enough to count elsewhere. */
export function workloadNamedIn(
  { holder, namespace }: Holding['lock'],
  all: Workload[],
): Workload | undefined {
  const names = namesInHolder(holder);
  const fitting = all.filter(({ kind, name }) =>
    names.some((each) => each.startsWith(name) && POD_NAMES[kind]?.exec(each)?.[1] === name),
  );
  const near = fitting.filter((workload) => workload.namespace === namespace);
  const [only, ...others] = near.length > 0 ? near : fitting.filter(({ kind }) => kind === 'Deployment');
  return others.length === 0 ? only : undefined;
}
