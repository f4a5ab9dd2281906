import { LOCK_KINDS, type LockId, type LockKind } from '../locks/lock.ts';

/** One item of a `locks` list. Without a namespace it means the pod's own. */
export interface LockPattern {
  kind: LockKind;
  namespace?: string;
  name: string;
  /** The container that holds this lock. */
  container?: string;
}

export const LOCK_LIST_SYNTAX = '[configmap:|endpoints:][namespace/]name[@container], comma-separated';

const KIND = '(configmap|endpoints):';
const NAMESPACE = '([a-z0-9-]{1,63})/';
const NAME = '([a-z0-9.*-]{1,253})';
const CONTAINER = '@([a-z0-9-]{1,63})';
const LOCK = `(?:${KIND})?(?:${NAMESPACE})?${NAME}(?:${CONTAINER})?`;
const ITEM = new RegExp(`^${LOCK}$`);

const listOf = (item: string): RegExp => new RegExp(`^[\\s,]*${item}(\\s*,[\\s,]*${item})*[\\s,]*$`);

/** What `parseLockPatterns` accepts, for a schema. */
export const LOCK_LIST = listOf(LOCK);
/** The same, but only Leases, each with its namespace and no container. */
export const LEASE_LIST = listOf(NAMESPACE + NAME);

/** Undefined unless every item is well formed: half a list would silently cover other locks than meant. */
export function parseLockPatterns(text: string): LockPattern[] | undefined {
  const items = text
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
  const patterns = items.flatMap((item): LockPattern[] => {
    const [, prefix, namespace, name, container] = ITEM.exec(item) ?? [];
    const kind = LOCK_KINDS.find((each) => each.toLowerCase() === prefix) ?? 'Lease';
    return name ? [{ kind, namespace, name, ...(container && { container }) }] : [];
  });
  return patterns.length > 0 && patterns.length === items.length ? patterns : undefined;
}

export function namesLock(patterns: LockPattern[], ownNamespace: string, lock: LockId): boolean {
  return patterns.some(
    ({ kind, namespace = ownNamespace, name }) =>
      kind === lock.kind && namespace === lock.namespace && matchesGlob(name, lock.name),
  );
}

/**
 * The containers that the settings name for a lock. None means that any container may hold it. `container` says
 * where one elector runs, so it speaks for a lock only if `locks` names no other.
 */
export function containersOf(
  { locks = [], container }: { locks?: LockPattern[]; container?: string },
  ownNamespace: string,
  halves: LockId[],
): string[] {
  const own = locks.filter((pattern) => halves.some((half) => namesLock([pattern], ownNamespace, half)));
  // If the lock's own item names no container, any may hold it, even if a pattern with `*` names one.
  const exact = own.filter(({ name }) => !name.includes('*'));
  const isLeftOpen = exact.length > 0 && exact.every((pattern) => pattern.container === undefined);
  const named = isLeftOpen ? [] : own.flatMap((pattern) => pattern.container ?? []);
  if (named.length > 0) return named;
  const names = new Set(locks.map(({ namespace = ownNamespace, name }) => `${namespace}/${name}`));
  const isSingle = names.size === 1 && !locks.some(({ name }) => name.includes('*'));
  return isSingle && container !== undefined ? [container] : [];
}

/** Not a RegExp, whose backtracking would let a pattern with many stars stall the controller. */
export function matchesGlob(glob: string, name: string): boolean {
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
