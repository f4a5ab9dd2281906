/** The pod watches that targets need: at most one for each target, and one for each of the install's `namespaces`. */
import type { LabelSelector } from '../kubernetes.ts';
import { watches } from './namespaces.ts';
import { formatSelector, requiresLabel } from './selector.ts';
import { coversNamespace, namedNamespace, type Target } from './target.ts';

export interface PodQuery {
  /** Equal for equal queries. */
  key: string;
  /** Undefined for the whole cluster. */
  namespace: string | undefined;
  /** A pod must match one of them. The API server cannot filter by several. */
  selectors: LabelSelector[];
  /** It shows every pod of namespaces that no target names, which may be too many to cache. */
  isSparse: boolean;
}

export function podQueries(targets: Target[], install: { namespaces: string[] }): PodQuery[] {
  const named = targets.flatMap((target) => {
    const namespace = namedNamespace(target);
    return namespace !== undefined && watches(install, namespace) ? [query(namespace, [target])] : [];
  });
  const wide = targets.filter((target) => namedNamespace(target) === undefined);
  // With rights in listed namespaces only, a watch for each target in each of them would be too many.
  const others =
    install.namespaces.length === 0
      ? wide.filter(isResolved).map((target) => query(undefined, [target]))
      : install.namespaces.map((name) =>
          query(
            name,
            wide.filter((target) => coversNamespace(target, name)),
          ),
        );
  const all = [...named, ...others].filter(({ selectors }) => selectors.length > 0);
  return [...new Map(all.map((each) => [each.key, each])).values()];
}

function isResolved({ namespaceSelector, resolved }: Target): boolean {
  return !namespaceSelector || resolved?.selected !== undefined;
}

function query(namespace: string | undefined, targets: Target[]): PodQuery {
  const selectors = new Map(targets.map(({ selector }) => [formatSelector(selector), selector]));
  const isSparse = targets.some((target) => !namedNamespace(target) && !requiresLabel(target.selector));
  const key = JSON.stringify([namespace, isSparse, ...[...selectors.keys()].sort()]);
  return { key, namespace, selectors: [...selectors.values()], isSparse };
}
