/** Tells from a holder string which workload a pod belonged to, when that pod is gone. */
import { namesInHolder } from '../../../model/locks/identity.ts';
import type { SeenLock } from './rows.ts';
import type { Workload } from './workloads.ts';

/** The letters of which Kubernetes makes a template's hash and a pod's suffix. */
const RANDOM = '[bcdfghjklmnpqrstvwxz2456789]';
const POD_NAMES: Record<string, RegExp> = {
  Deployment: RegExp(`^(.+)-${RANDOM}{6,10}-${RANDOM}{5}$`),
  DaemonSet: RegExp(`^(.+)-${RANDOM}{5}$`),
  StatefulSet: /^(.+)-\d+$/,
};

/** Where cert-manager and others keep their locks by default. */
export const USUAL_LOCK_NAMESPACE = 'kube-system';

/**
 * `workloads` are by kind and name. Many namespaces may have one of the same name, so a lock elsewhere counts only in
 * the usual place, and only for a Deployment, whose pod names are distinct enough.
 */
export function workloadNamedIn(
  { holder, lastHolder = '', namespace }: SeenLock,
  workloads: Map<string, Workload[]>,
): Workload | undefined {
  const fitting = Object.entries(POD_NAMES).flatMap(([kind, form]) =>
    namesInHolder(holder || lastHolder).flatMap(
      (name) => workloads.get(`${kind}/${form.exec(name)?.[1] ?? ''}`) ?? [],
    ),
  );
  const near = fitting.filter((workload) => workload.namespace === namespace);
  const [only, ...others] = new Set(
    near.length > 0
      ? near
      : fitting.filter(({ kind }) => kind === 'Deployment' && namespace === USUAL_LOCK_NAMESPACE),
  );
  return others.length === 0 ? only : undefined;
}
