import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import {
  containersOf,
  LEASE_LIST,
  LOCK_LIST,
  namesLock,
  parseLockPatterns,
} from '../../../../src/model/enrolment/lock-patterns.ts';

const id = (name, kind = 'Lease') => ({ kind, namespace: 'ns', name });

test('an item may have a kind, a namespace and a container', () => {
  assert.deepEqual(parseLockPatterns('a@app, endpoints:other/b-*@side-car'), [
    { kind: 'Lease', namespace: undefined, name: 'a', container: 'app' },
    { kind: 'Endpoints', namespace: 'other', name: 'b-*', container: 'side-car' },
  ]);
  const named = (kind) => namesLock(parseLockPatterns('endpoints:a'), 'ns', id('a', kind));
  assert.deepEqual(['Endpoints', 'ConfigMap', 'Lease'].map(named), [true, false, false]);
});

test('one bad item spoils the list', () => {
  for (const item of [
    'a@',
    '@app',
    'a@b@c',
    'a@*',
    'a@App',
    'a@b/c',
    'endpoints:',
    'endpoint:a',
    'Endpoints:a',
  ]) {
    assert.equal(parseLockPatterns(`good,${item}`), undefined, item);
  }
});

for (const [locks, container, expected] of [
  ['a@x,b@y', undefined, ['x']],
  ['a@x,a@y', undefined, ['x', 'y']],
  ['a@x', 'y', ['x']],
  ['a@x,*', undefined, ['x']],
  ['*@x', undefined, ['x']],
  ['*@x,a@y', undefined, ['x', 'y']],
  ['*@x,a', undefined, []],
  ['a,b@y', undefined, []],
  ['a', 'x', ['x']],
  ['a,endpoints:ns/a', 'x', ['x']],
  ['endpoints:a@x', undefined, ['x']],
  ['a,b', 'x', []],
  ['a,other/a', 'x', []],
  ['a*', 'x', []],
  ['', 'x', []],
]) {
  test(`with locks "${locks}" and container ${container}, a is held by ${expected.join(' or ') || 'any'}`, () => {
    const settings = { locks: parseLockPatterns(locks), container };
    assert.deepEqual(containersOf(settings, 'ns', [id('a'), id('a', 'Endpoints')]), expected);
  });
}

test("the schema's patterns accept what the parser does, and no more", () => {
  const word = fc.constantFrom('a', 'ns/a', 'b-*', '/', '@', '@c', ',', ' ', 'configmap:', 'lease:', 'A');
  fc.assert(
    fc.property(fc.string({ unit: word, maxLength: 6 }), (text) => {
      const patterns = parseLockPatterns(text);
      assert.equal(LOCK_LIST.test(text), patterns !== undefined);
      const areLeases = patterns?.every((p) => p.kind === 'Lease' && p.namespace && !p.container) ?? false;
      assert.equal(LEASE_LIST.test(text), areLeases);
    }),
    { seed: 1, numRuns: 3000 },
  );
});
