import type { LockId, LockKind } from '../locks/lock.ts';

/** One item of `[configmap:][namespace/]name`. Without a namespace it means the pod's own. */
export interface LockPattern {
  kind: LockKind;
  namespace?: string;
  name: string;
}

export const LOCK_LIST_SYNTAX = '[configmap:][namespace/]name, comma-separated';

const ITEM = /^(configmap:)?(?:([a-z0-9-]{1,63})\/)?([a-z0-9.*-]{1,253})$/;

/** Undefined unless every item is well formed: half a list would silently cover other locks than meant. */
export function parseLockPatterns(text: string): LockPattern[] | undefined {
  const items = text
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
  const patterns = items.flatMap((item): LockPattern[] => {
    const [, configMap, namespace, name] = ITEM.exec(item) ?? [];
    return name ? [{ kind: configMap ? 'ConfigMap' : 'Lease', namespace, name }] : [];
  });
  return patterns.length > 0 && patterns.length === items.length ? patterns : undefined;
}

export function namesLock(patterns: LockPattern[], ownNamespace: string, lock: LockId): boolean {
  return patterns.some(
    ({ kind, namespace = ownNamespace, name }) =>
      kind === lock.kind && namespace === lock.namespace && matchesGlob(name, lock.name),
  );
}

/** Not a RegExp, whose backtracking would let a pattern with many stars stall the controller. */
function matchesGlob(glob: string, name: string): boolean {
  const [first = '', ...parts] = glob.split('*');
  const last = parts.pop();
  if (last === undefined) return glob === name;
  if (!name.startsWith(first)) return false;
  let position = first.length;
  for (const part of parts) {
    const found = name.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return name.slice(position).endsWith(last);
}
