import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { stampWrite } from '../../../src/holder/rules/stamping.ts';
import { editMetadata } from '../../../src/model/locks/edit.ts';
import { currentStamp, formatStamp, NOT_A_POD } from '../../../src/model/locks/stamp.ts';
import { at, stamp as time } from '../fixtures.ts';

const [WATCHED, STAMP] = ['lease-handoff.io/watched', 'lease-handoff.io/holder'];
const FREE = { metadata: { labels: { [WATCHED]: 'true' }, annotations: { other: 'kept' } }, spec: {} };
const withSpec = (lease, spec) => ({ ...lease, spec: { ...lease.spec, ...spec } });
const withStamp = (lease, text) => editMetadata(lease, { annotations: { [STAMP]: text } });
const admit = (old, lease, writer, dead) => stampWrite({ old, lease, writer }, (uid) => uid === dead);

/** Each write is `[second, writer, holder]`. */
function after(writes, dead) {
  return writes.reduce((old, [second, writer, holder = 'web-0']) => {
    const acquireTime = old.spec.holderIdentity === holder ? old.spec.acquireTime : time(second);
    const spec = { holderIdentity: holder, acquireTime, renewTime: time(second), leaseDurationSeconds: 15 };
    return admit(old, withSpec(old, spec), writer, dead);
  }, FREE);
}
const HELD = after([[0, 'a']]);
const TEXT = `a/${time(0)}/web-0`;

describe('the webhook', () => {
  const pod = (writer) => ({ type: 'pod', writer });
  const shared = (writer, since) => ({ type: 'shared', writer, since: at(since) });
  const first = [0, 'a'];
  for (const [title, expected, writes, dead] of [
    ['a renewal', pod('a'), [[2, 'a']]],
    ['a takeover after expiry', pod('b'), [[15, 'b', 'web-1']]],
    ['a takeover whose time was cut to seconds', pod('b'), [[14, 'b', 'web-1']]],
    ['a takeover by no pod', { type: NOT_A_POD, writer: NOT_A_POD }, [[15, NOT_A_POD, 'laptop']]],
    ["a namesake's renewal", shared('b', 0), [[2, 'b']]],
    ['a renewal with other credentials', shared(NOT_A_POD, 0), [[2, NOT_A_POD]]],
    ['a second holder string from the same pod', shared('a', 0), [[2, 'a', 'web-1']]],
    ['an overwritten heartbeat', shared('b', 0), [[10, 'b', 'web-1']]],
    [
      'namesakes in turns',
      shared('a', 20),
      [
        [10, 'b'],
        [20, 'b'],
        [21, 'a'],
      ],
    ],
    [
      'a namesake while the other may lead',
      shared('b', 0),
      [
        [2, 'b'],
        [13, 'b'],
      ],
    ],
    [
      'a namesake once the other is silent',
      pod('b'),
      [
        [2, 'b'],
        [15, 'b'],
      ],
    ],
    ["a StatefulSet's next pod", pod('b'), [[2, 'b']], 'a'],
    [
      'a third namesake after one of two has ended',
      shared('c', 2),
      [
        [2, 'b'],
        [4, 'c'],
      ],
      'b',
    ],
  ]) {
    test(`stamps ${title} as ${expected.type}`, () =>
      assert.deepEqual(currentStamp(after([first, ...writes], dead)).stamp, expected));
  }

  test('adds the stamp to what is there, and puts it back with the label if a renewal drops them', () => {
    assert.deepEqual(HELD.metadata.annotations, { other: 'kept', [STAMP]: TEXT });
    const afresh = withSpec({ ...HELD, metadata: {} }, { renewTime: time(2) });
    assert.deepEqual(currentStamp(admit(HELD, afresh, 'a')), currentStamp(HELD));
  });

  test('keeps an offer open only for the holder string that made it', () => {
    const offered = withSpec(editMetadata(HELD, { labels: { 'lease-handoff.io/offered': 'a' } }), {
      holderIdentity: '',
    });
    const stored = (holderIdentity) =>
      admit(offered, withSpec(offered, { holderIdentity, renewTime: time(2) }), 'a').spec.holderIdentity;
    assert.deepEqual([stored('web-0'), stored('web-1')], ['', 'web-1']);
  });

  test('lets no write choose its stamp', () => {
    const forged = withStamp(HELD, `victim/${time(0)}/web-0`);
    const unlabelled = editMetadata(forged, { labels: { [WATCHED]: null } });
    const unseen = editMetadata(forged, { labels: { 'apiserver.kubernetes.io/identity': 'x' } });
    for (const [title, old, lease, expected] of [
      ['an edit', HELD, forged, TEXT],
      ['a removal', HELD, withStamp(HELD, null), TEXT],
      ['a release', HELD, withSpec(forged, { holderIdentity: '', renewTime: time(2) }), TEXT],
      ['a renewal', HELD, withSpec(forged, { renewTime: time(2) }), TEXT],
      ['a copy', undefined, forged, TEXT],
      ['a copy with no renewTime', undefined, withSpec(forged, { renewTime: undefined }), undefined],
      ['adding the label', unlabelled, forged, undefined],
      ['removing the label', HELD, unlabelled, undefined],
      ["coming out from under an API server's label", unseen, forged, undefined],
    ]) {
      assert.equal(admit(old, lease, 'a').metadata.annotations[STAMP], expected, title);
    }
  });
});

describe('a stamp', () => {
  test('is read back as it was written, whatever the holder string', () => {
    for (const holder of ['web-0', 'root@web/20300101/a1b', 'shared:a:1', 'two\nlines']) {
      for (const stamp of [
        { type: 'pod', writer: 'a' },
        { type: 'shared', writer: NOT_A_POD, since: 7 },
      ]) {
        const lease = withSpec(HELD, { holderIdentity: holder });
        assert.deepEqual(currentStamp(withStamp(lease, formatStamp(stamp, lease))), { stamp, holder });
      }
    }
  });

  test('counts only with the label, in its own term, and if it is well formed', () => {
    for (const lease of [
      editMetadata(HELD, { labels: { [WATCHED]: null } }),
      withSpec(HELD, { holderIdentity: 'web-1' }),
      withSpec(HELD, { holderIdentity: '' }),
      withSpec(HELD, { acquireTime: time(1) }),
      ...['', 'a', `/${time(0)}/web-0`, 'a'.repeat(100) + TEXT].map((text) => withStamp(HELD, text)),
    ]) {
      assert.equal(currentStamp(lease), undefined, JSON.stringify(lease));
    }
  });

  test("of a blank Lease counts only during its own pod's offer", () => {
    const blank = (by, leaseDurationSeconds) =>
      withSpec(editMetadata(HELD, { labels: { 'lease-handoff.io/offered': by } }), {
        holderIdentity: '',
        leaseDurationSeconds,
      });
    assert.deepEqual(
      [blank('a', 15), blank('b', 15), blank('a', 1)].map((lease) => currentStamp(lease)?.holder),
      ['web-0', undefined, undefined],
    );
  });
});
