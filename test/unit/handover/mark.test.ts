import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { fenceEntry } from '../../../src/fence/rules/entries.ts';
import { leasesNaming } from '../../../src/holder/rules/claim.ts';
import { parseMark } from '../../../src/handover/rules/mark.ts';
import { isSameLeader, locksInDispute, planLeader } from '../../../src/handover/rules/leader.ts';
import { at, claim, DELETING, lock, pod, stampedBy, UUID } from '../fixtures.ts';

const HOLDER = `web-abc12_${UUID}`;
const containers = [{ name: 'app', lifecycle: { preStop: { exec: { command: ['/.lease-handoff/shim'] } } } }];
const injected = (more = {}) => pod({ ...more, spec: { containers, ...more.spec } });
const preStop = (holder, locks = [lock()], more = {}) =>
  claim(
    holder,
    locks.map((each) => ({ ...(each.kind === 'Lease' && stampedBy(holder)), ...each })),
    { mode: 'pre-stop', ...more },
  );

describe('the Leader', () => {
  test('lists the locks in order, each with the write that frees it', () => {
    const java = lock({ name: 'a', writer: 'Kubernetes Java Client' });
    assert.deepEqual(planLeader([preStop(injected()), preStop(injected(), [java])], true), {
      pod: { namespace: 'ns', name: 'web-abc12' },
      mode: 'pre-stop',
      release: 'before-stop',
      locks: [
        { kind: 'Lease', namespace: 'ns', name: 'a', holder: HOLDER, clear: 'remove', knownBy: 'stamp' },
        { kind: 'Lease', namespace: 'ns', name: 'lock', holder: HOLDER, clear: 'blank', knownBy: 'stamp' },
      ],
    });
    assert.equal(planLeader([], true), undefined);
  });

  test('lets the shim act only if it can free every lock', () => {
    const how = (claims, installed = true) => {
      const { release, reason } = planLeader(claims, installed);
      return [release, reason];
    };
    const onHost = preStop(injected({ spec: { hostNetwork: true } }), [lock({ holder: 'node-1' })]);
    const configMap = preStop(injected(), [lock({ kind: 'ConfigMap', name: 'old' })]);
    assert.deepEqual(how([preStop(injected()), configMap]), ['after-exit', 'configmap-lock']);
    assert.deepEqual(how([onHost]), ['after-exit', 'acts-outside-api']);
    for (const [reason, fields] of [
      ['no-stamp', { stamp: undefined }],
      ['not-a-pod', { stamp: { type: 'not-a-pod', writer: 'not-a-pod' } }],
      ['short-lease', { durationSeconds: 4 }],
      ['endpoints-lock', { kind: 'Endpoints' }],
    ]) {
      assert.deepEqual(how([preStop(injected(), [lock(fields)])]), ['after-exit', reason]);
    }
    const database = injected({ owner: 'Cluster' });
    assert.deepEqual(how([preStop(database, [lock({ name: 'web' })])]), ['after-exit', 'signals-stop']);
    assert.deepEqual(how([preStop(database, [lock({ owners: ['Cluster/web'] })])]), [
      'after-exit',
      'signals-stop',
    ]);
    assert.deepEqual(how([preStop(database)]), ['before-stop', undefined]);
    assert.deepEqual(how([preStop(pod())]), ['after-exit', 'not-injected']);
    assert.deepEqual(how([preStop(injected())], false), ['after-exit', 'not-pre-stop']);
    assert.deepEqual(how([claim(injected())]), ['after-exit', undefined]);
    assert.deepEqual(how([claim(injected(), [lock()], { mode: 'observe' })]), ['never', undefined]);
  });

  test("is the same after a renewal, and with a newer release's fields", () => {
    const plan = (more) => planLeader([preStop(injected(), [lock(more)])], true);
    const newer = { ...plan(), added: 1, locks: [{ ...plan().locks[0], added: 1 }] };
    assert.equal(isSameLeader(plan({ renewed: 200, resourceVersion: '9' }), newer), true);
    assert.equal(isSameLeader(plan({ holder: 'web-abc12' }), plan()), false);
    assert.equal(isSameLeader(undefined, plan()), false);
  });

  test('has each lock read anew that the cache and the stored Leader do not agree on', () => {
    const spec = (holders, more = {}) => ({
      release: 'before-stop',
      locks: Object.entries(holders).map(([name, holder]) => ({
        kind: 'Lease',
        namespace: 'ns',
        name,
        holder,
      })),
      ...more,
    });
    const disputed = (a, b) => [...new Set(locksInDispute(a, b).map(({ name }) => name))].sort();
    const both = { a: 'x', b: 'x' };
    assert.deepEqual(disputed(spec(both), spec(both)), []);
    assert.deepEqual(disputed(spec(both), spec({ a: 'x', b: 'y' })), ['b']);
    assert.deepEqual(disputed(spec(both), spec({ b: 'x', c: 'x' })), ['a', 'c']);
    for (const other of [
      undefined,
      spec(both, { release: 'after-exit' }),
      spec(both, { reason: 'no-stamp' }),
    ]) {
      assert.deepEqual(disputed(spec(both), other), ['a', 'b']);
      assert.deepEqual(disputed(other, spec(both)), ['a', 'b']);
    }
    assert.deepEqual(disputed(undefined, undefined), []);
  });
});

describe('a mark', () => {
  const deleting = injected({ metadata: DELETING });

  test('fences a deleted holder, which may then free only its own locks', () => {
    const entry = {
      namespace: 'ns',
      name: 'web-abc12',
      locks: [`ns/lock=${HOLDER}`, `other/lock=${HOLDER}`],
    };
    assert.deepEqual(fenceEntry(deleting, [lock(), lock({ namespace: 'other' }), lock()]), entry);
  });

  test('leaves the app free to release a lock of its own that we do not cover', () => {
    const others = [
      lock({ namespace: 'far' }),
      lock({ name: 'theirs', holder: 'x' }),
      lock({ name: 'mine' }),
      lock({ name: 'a-namesakes', ...stampedBy(pod({ name: 'namesake' })) }),
    ];
    assert.deepEqual(fenceEntry(deleting, leasesNaming(deleting, others)).locks, [
      `ns/mine=${HOLDER}`,
      `far/lock=${HOLDER}`,
    ]);
  });

  test('gives an entry of bounded size', () => {
    const many = Array.from({ length: 257 }, (_, i) => lock({ name: `lock-${i}` }));
    assert.equal(fenceEntry(deleting, many).locks.length, 256);
    assert.equal(
      planLeader(
        many.map((each) => preStop(deleting, [each])),
        true,
      ).reason,
      'too-many-locks',
    );
  });

  test('is read as the shim writes it, and in no other way', () => {
    assert.deepEqual(parseMark('uid/2030-01-01T00:00:01.500Z'), {
      podUid: 'uid',
      deadline: at(1.5),
      asksFor: 'fence',
    });
    assert.equal(parseMark('uid/2030-01-01T00:00:01.500Z/wait').asksFor, 'offer');
    for (const text of ['', 'uid', 'uid/', '/2030-01-01T00:00:01Z', 'uid/5', 'uid/2030-01-01T00:00:01Z/x']) {
      assert.equal(parseMark(text), undefined, text);
    }
  });
});
