/** The check for two writers. */
import assert from 'node:assert/strict';

/** A leader's write that the API server accepted. */
export interface Write {
  lock: string;
  pod: string;
  /** Differs for each spell of leadership, also within one process. */
  term: string;
  /** etcd's revision: the order of acceptance. */
  revision: number;
  /** When the harness saw it. */
  at: number;
}

export interface Overlap {
  late: Write;
  /** The first write of the later term. */
  successor: Write;
}

/** Every write that was accepted after the first write of a later term of the same lock. */
export function twoWriters(writes: Write[]): Overlap[] {
  const newest = new Map<string, Write>();
  const seen = new Set<string>();
  const overlaps: Overlap[] = [];
  for (const write of writes.toSorted((a, b) => a.revision - b.revision)) {
    const term = `${write.lock}/${write.term}`;
    if (!seen.has(term)) newest.set(write.lock, write);
    seen.add(term);
    const successor = newest.get(write.lock);
    if (successor && successor.term !== write.term) overlaps.push({ late: write, successor });
  }
  return overlaps;
}

export function assertOneWriter(writes: Write[]): void {
  assert.ok(writes.length > 0, 'No write was recorded, so the check for two writers would prove nothing');
  const [first, ...more] = twoWriters(writes);
  if (!first) return;
  const { late, successor } = first;
  assert.fail(
    `Two writers of ${late.lock}: ${late.pod} wrote at revision ${late.revision}, after ${successor.pod} ` +
      `began at ${successor.revision}. ${more.length} more such writes followed.`,
  );
}
