import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isNamedAfter, pointsTo, wantsStamps, watchPatch } from '../../../src/holder/rules/watching.ts';
import { lock, MIRROR, pod, settings, stampedBy, THE_LOCK, UUID } from '../fixtures.ts';

test('a change of the label drops whatever could have been forged without it, unless the Lease has changed', () => {
  const annotations = { 'lease-handoff.io/holder': null, 'lease-handoff.io/signed-off': null };
  for (const [watched, value] of [
    [true, 'true'],
    [false, null],
  ]) {
    assert.deepEqual(watchPatch(lock(), watched), {
      metadata: { resourceVersion: '7', labels: { 'lease-handoff.io/watched': value }, annotations },
    });
  }
});

test('a static pod gets no stamps', () => {
  assert.equal(wantsStamps({ pod: pod(), settings: settings() }), true);
  assert.equal(wantsStamps({ pod: pod({ metadata: MIRROR }), settings: settings() }), false);
});

test('a lock points to a pod by its stamp or its holder, unless the pod lists its locks', () => {
  const points = (fields, more) => pointsTo({ pod: pod(), settings: settings(more) }, lock(fields));
  assert.equal(points({}), true);
  assert.equal(points({ holder: UUID }), false);
  assert.equal(points({ holder: UUID, ...stampedBy(pod()) }), true);
  assert.equal(points({ holder: UUID, ...stampedBy(pod({ name: 'db-xyz12' })) }), false);
  assert.equal(points({ holder: UUID }, { locks: THE_LOCK }), true);
  assert.equal(points({ name: 'another' }, { locks: THE_LOCK }), false);
});

test('only a random name tells that a lock in another namespace is named after the pod', () => {
  const stable = pod({ name: 'web-0', owner: 'StatefulSet' });
  assert.equal(isNamedAfter(lock({ namespace: 'other' }), pod()), true);
  assert.equal(isNamedAfter(lock({ holder: 'web-0' }), stable), true);
  assert.equal(isNamedAfter(lock({ holder: 'web-0', namespace: 'other' }), stable), false);
  assert.equal(isNamedAfter(lock({ holder: 'web-1' }), stable), false);
});
