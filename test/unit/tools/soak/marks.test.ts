import assert from 'node:assert/strict';
import { it } from 'node:test';
import { marksOf } from '../../../tools/soak/marks.ts';

/** Half an hour of samples, with a saw-tooth of garbage. The changes are functions of the sample's number. */
function missed({ replica = () => ({}), objects = () => ({}) }) {
  const samples = Array.from({ length: 180 }, (_, n) => {
    const steady = {
      residentMiB: 100 + (n % 7) * 4,
      oldSpaceMiB: 30 + (n % 7) * 2,
      descriptors: 30 + (n % 9),
    };
    const replicas = [
      { process: 'a', ...steady },
      { process: 'b', ...steady, ...replica(n) },
    ];
    return { replicas, leaders: 5, entries: n % 6, marks: 0, ...objects(n) };
  });
  return marksOf(samples, 5).flatMap(({ what, value, limit }) => (value <= limit ? [] : [what]));
}

const CASES = {
  'garbage that comes and goes': [{}, []],
  'memory that grows only at first': [{ replica: (n) => ({ residentMiB: 80 + Math.min(n, 50) }) }, []],
  'memory that keeps growing': [
    { replica: (n) => ({ residentMiB: 100 + n / 4 }) },
    ['Resident memory, growth (MiB)'],
  ],
  'memory above the limit': [{ replica: () => ({ residentMiB: 300 }) }, ['Resident memory, peak (MiB)']],
  'a heap that keeps growing': [
    { replica: (n) => ({ oldSpaceMiB: 30 + n / 10 }) },
    ['Old heap, growth (MiB)'],
  ],
  'a socket lost every 25 s': [
    { replica: (n) => ({ descriptors: 30 + Math.floor(n / 2.5) }) },
    ['Sockets and files, peak', 'Sockets and files, growth'],
  ],
  'a restart': [{ replica: (n) => (n < 90 ? {} : { process: 'c' }) }, ['Replicas that restarted']],
  'objects that pile up': [
    { objects: (n) => ({ leaders: n, entries: n, marks: n }) },
    ['Leaders, peak', 'Fence entries, peak', 'Marks, peak'],
  ],
};

for (const [title, [changes, expected]] of Object.entries(CASES)) {
  it(`the soak's marks judge ${title}`, () => assert.deepEqual(missed(changes), expected));
}
