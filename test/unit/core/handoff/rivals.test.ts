import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { competingClaims, findRival } from '../../../../src/core/handoff/rivals.ts';
import { claimOf } from '../../../../src/core/holder/claim.ts';
import { claim, ended, lock, MIRROR, pod, settings, stamp, THE_LOCK, UUID } from '../fixtures.ts';

const onHost = (name, more = {}) => pod({ name, ...more, spec: { hostNetwork: true, ...more.spec } });
const startedAt = (created, started) => ({
  metadata: { creationTimestamp: stamp(created) },
  status: { startTime: started && stamp(started) },
});
function hasRival(holder, other) {
  const dead = claim(onHost('old'), [lock({ holder })], { locks: THE_LOCK });
  return findRival(dead, [dead.pod, other], []) !== undefined;
}

test('a rival is a live pod with that name and service account', () => {
  assert.equal(hasRival('node-1', onHost('new')), true);
  assert.equal(hasRival('node-1', onHost('new', { status: { phase: 'Pending' } })), true);
  assert.equal(hasRival('node-1', onHost('lost', { status: { phase: 'Failed' } })), true);
  assert.equal(hasRival('node-1', onHost('new', { spec: { nodeName: 'node-10' } })), false);
  assert.equal(hasRival('node-1', onHost('new', { spec: { serviceAccountName: 'other' } })), false);
  const done = { containers: { app: [ended(0, 1)] }, status: { phase: 'Failed' } };
  assert.equal(hasRival('node-1', onHost('done', done)), false);
});

test('a pod that came after the last renewal is no rival for a per-process holder', () => {
  assert.equal(hasRival(`node-1_${UUID}`, onHost('new', startedAt(101))), false);
  assert.equal(hasRival(`node-1_${UUID}`, onHost('new', startedAt(50, 50))), true);
  assert.equal(hasRival(`node-1_${UUID}`, onHost('skewed', startedAt(101, 90))), true);
  assert.equal(hasRival('node-1', onHost('new', startedAt(101, 101))), true);
});

test("a static pod's rivals are its target's pods on its node, however young their mirrors", () => {
  const target = { namespace: 'ns', selector: {}, static: true, settings: settings({ locks: THE_LOCK }) };
  const mirror = (name, spec) =>
    onHost(name, { spec, metadata: { ...MIRROR, creationTimestamp: stamp(500) } });
  const dead = claimOf(
    { pod: mirror('old'), settings: target.settings },
    [lock({ holder: `node-1_${UUID}` })],
    true,
  );
  assert.ok(findRival(dead, [mirror('new')], [target]));
  assert.equal(
    findRival(dead, [mirror('new', { nodeName: 'node-2' }), onHost('plain')], [target]),
    undefined,
  );
});

test('a holder is upheld for at most one of any set of live pods', async () => {
  const names = [
    'web-1',
    'web-10',
    'web.1',
    'node-1',
    `${'a'.repeat(62)}-x`,
    `${'a'.repeat(62)}-y`,
    'a'.repeat(62),
  ];
  const name = fc.constantFrom(...names);
  const anyPod = fc.record({
    name,
    namespace: fc.constantFrom('ns', 'other'),
    owner: fc.constantFrom('ReplicaSet', 'StatefulSet', null),
    hostname: fc.option(name, { nil: undefined, freq: 2 }),
    hostNetwork: fc.boolean(),
    namesLock: fc.boolean(),
    since: fc.constantFrom(0, 50, 200),
  });
  const pods = fc.uniqueArray(anyPod, {
    minLength: 2,
    maxLength: 5,
    selector: (p) => `${p.namespace}/${p.name}`,
  });
  const suffix = fc.constantFrom('', `_${UUID}`, '-external-cert-manager-controller');
  let upheldOnce = 0;

  const property = fc.property(pods, name, suffix, (specs, base, end) => {
    const live = specs.map(({ name, namespace, owner, hostname, hostNetwork, namesLock, since }, i) => {
      const metadata = { namespace, uid: `uid-${i}`, creationTimestamp: stamp(since) };
      const locks = namesLock ? [{ ...THE_LOCK[0], namespace: 'ns' }] : undefined;
      const status = { startTime: stamp(since) };
      return {
        pod: pod({ name, owner, metadata, spec: { hostname, hostNetwork }, status }),
        settings: settings({ locks }),
      };
    });
    const claims = live
      .map((each) => claimOf(each, [lock({ holder: base + end })], true))
      .filter((c) => c?.holder);
    const upheld = claims.filter((each) => competingClaims(each, live).length === 0);
    assert.ok(upheld.length <= 1);
    upheldOnce += upheld.length;
  });
  await fc.assert(property, { seed: 1, numRuns: 5000 });
  assert.ok(upheldOnce > 500);
});
