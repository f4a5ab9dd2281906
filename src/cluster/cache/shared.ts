/** Thousands of cached objects repeat the same names and the same parts, and parsing gives each a copy of its own. */

const MAX_ENTRIES = 2000;
const MAX_LENGTH = 1000;

const recent = new Map<string, unknown>();

/** An equal value that is in use already, or else this one. It must be plain JSON, and must never be changed. */
export function shared<T>(value: T): T {
  if (value === undefined) return value;
  const text = JSON.stringify(value);
  if (text.length > MAX_LENGTH) return value;
  // Values that are common come back at once, so forgetting all costs one more copy of each.
  if (recent.size >= MAX_ENTRIES) recent.clear();
  // A parsed copy has no spare room in its arrays, and no string that keeps a longer one alive.
  if (!recent.has(text)) recent.set(text, JSON.parse(text));
  return recent.get(text) as T;
}

/** A copy in which these fields, or else all, are shared. */
export function withShared<T extends object>(object: T, keys = Object.keys(object) as (keyof T)[]): T {
  const copy = { ...object };
  for (const key of keys) if (copy[key] !== undefined) copy[key] = shared(copy[key]);
  return copy;
}
