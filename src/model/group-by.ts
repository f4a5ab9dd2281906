/** Unlike Map.groupBy, it lets an item be in several groups, or in none. */
export function groupBy<T>(items: T[], keysOf: (item: T) => string[]): Map<string, [T, ...T[]]> {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    for (const key of keysOf(item)) {
      const group = groups.get(key);
      if (group) group.push(item);
      else groups.set(key, [item]);
    }
  }
  return groups;
}
