/** Which pods a target selects. The chart's webhook entries, in _target-webhooks.tpl, follow the same rules. */
import type { LabelSelector, PodTemplate, StringMap } from '../kubernetes.ts';
import { isMirror } from '../pods.ts';
import { matchesGlob } from './lock-patterns.ts';
import { selects } from './selector.ts';
import type { Settings } from './settings.ts';

/** Enrols pods that have no label. It has either `namespace` or `namespaceSelector`. */
export interface Target {
  /** For messages. */
  name?: string;
  /** A name, or a pattern with `*`. */
  namespace?: string;
  namespaceSelector?: LabelSelector;
  /** Empty for every pod. */
  selector: LabelSelector;
  /** A static target selects mirror pods only, and any other target selects none. */
  static: boolean;
  settings: Settings;
  /** How many seconds a leader may wait for a successor. The default of `enabled` is filled in. */
  wait?: number;
  /** What `resolveTargets` has learnt of the cluster. */
  resolved?: { installNamespace?: string; selected?: ReadonlySet<string> };
}

/** The labels of each namespace, by its name. */
export type NamespaceLabels = ReadonlyMap<string, StringMap | undefined>;

/**
 * A mistake in these can keep the cluster from recovering, so patterns and selectors skip them. A target must name them.
 */
const SYSTEM_NAMESPACES = ['kube-system', 'kube-public', 'kube-node-lease'];

/**
 * Call this before matching: a pattern must spare the install's namespace, and a selector needs labels.
 * `namespaces` is undefined if they cannot be read.
 */
export function resolveTargets(
  targets: Target[],
  installNamespace: string | undefined,
  namespaces: NamespaceLabels | undefined,
): Target[] {
  const selectedBy = (selector: LabelSelector | undefined): Set<string> | undefined =>
    selector &&
    namespaces &&
    new Set([...namespaces].flatMap(([name, labels]) => (selects(selector, labels) ? [name] : [])));
  return targets.map((target) => ({
    ...target,
    resolved: { installNamespace, selected: selectedBy(target.namespaceSelector) },
  }));
}

/** The one namespace that the target names. Undefined for a pattern or a selector. */
export function namedNamespace({ namespace }: Pick<Target, 'namespace'>): string | undefined {
  return namespace?.includes('*') ? undefined : namespace;
}

/** Undefined if that depends on labels that are not known. */
export function coversNamespace(target: Target, name: string): boolean | undefined {
  if (target.namespace === name) return true;
  if (SYSTEM_NAMESPACES.includes(name) || name === target.resolved?.installNamespace) return false;
  return target.namespace === undefined
    ? target.resolved?.selected?.has(name)
    : matchesGlob(target.namespace, name);
}

/** Ignores the pod's own label and other targets. Undefined if the namespace's labels are needed and not known. */
export function selectsPod(target: Target, pod: PodTemplate): boolean | undefined {
  const { namespace = '', labels } = pod.metadata ?? {};
  return (
    target.static === isMirror(pod) && selects(target.selector, labels) && coversNamespace(target, namespace)
  );
}

export function needsHook({ settings, wait }: Target): boolean {
  return settings.mode === 'pre-stop' || wait !== undefined;
}

/** As messages call it: `targets[2]`, or `targets[2] (kuberay)`. */
export function nameOfTarget({ name }: Pick<Target, 'name'>, index: number): string {
  return `targets[${index}]${name === undefined ? '' : ` (${name})`}`;
}
