/**
 * One operation of a JSON Patch (RFC 6902). Paths are made of fixed field names and indices, never of a
 * user's text, so they need no escaping.
 */
export interface PatchOperation {
  op: 'add' | 'replace';
  path: string;
  value: unknown;
}

export function add(path: string, value: unknown): PatchOperation {
  return { op: 'add', path, value };
}

export function replace(path: string, value: unknown): PatchOperation {
  return { op: 'replace', path, value };
}

/** `add` at `/-` fails on a missing list, and `add` on the list itself would overwrite one that exists. */
export function append(path: string, list: unknown[] | undefined, items: unknown[]): PatchOperation[] {
  if (items.length === 0) return [];
  return list ? items.map((item) => add(`${path}/-`, item)) : [add(path, items)];
}
