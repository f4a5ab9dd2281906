import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { readLease } from '../../../src/model/locks/read.ts';
import { isBid, signOff } from '../../../src/handover/rules/sign-off.ts';
import { keepOffered, tidyPatch, withdrawPatch } from '../../../src/model/locks/offer.ts';
import { acquired, held, HOLDER, LEADER, micro, offered, ours, released, withSpec } from './fixtures.ts';

const bid = (more = {}) => ({
  old: offered('7'),
  lease: acquired(offered('7')),
  writer: 'uid-next',
  ...more,
});

describe('a bid', () => {
  for (const [title, write] of Object.entries({
    "another pod's acquisition of an offer": {},
    'the same by a caller that is no pod': { writer: 'not-a-pod' },
    'the same by an elector that drops labels': { lease: acquired(held('7')) },
    'one that a renewal has overtaken': { old: offered('8') },
    'one that our release has overtaken': { old: released('8') },
    "one that the app's own release has overtaken": { old: released('8', offered) },
  })) {
    test(`is ${title}`, () => assert.equal(isBid(bid(write)), true));
  }

  for (const [title, write] of Object.entries({
    'a creation': { old: undefined },
    "the old leader's retake": { writer: LEADER, lease: acquired(offered('7'), HOLDER) },
    'a second elector in the offering pod': { writer: LEADER },
    "the old leader's retake after a release": { writer: LEADER, old: released('8') },
    'a withdrawal': { lease: held('7') },
    'a stale withdrawal': { old: offered('8', { renewed: 101 }), lease: withSpec(offered('7'), held().spec) },
    'a stale write that never read the offer': { lease: acquired(held('6')) },
    'one that another successor has overtaken': { old: acquired(held('8'), 'third', 102) },
    'one that a withdrawal has overtaken': { old: held('8') },
    'an edit that leaves the holder blank': { lease: acquired(offered('7'), '') },
    'the acquisition of a released lock': { old: released('7', offered) },
  })) {
    test(`is not ${title}`, () => assert.equal(isBid(bid(write)), false));
  }
});

describe('a sign-off', () => {
  const annotations = (version) => ours({ holder: `uid-next/${micro(101)}/next`, 'signed-off': version });
  const lasting = { ...bid().lease.spec, leaseDurationSeconds: bid().lease.spec.leaseDurationSeconds + 45 };

  test('ends the offer, stamps the bidder and names the version that it replaces', () => {
    const { metadata, spec } = signOff(bid());
    assert.deepEqual([metadata.labels, metadata.annotations], [ours({ watched: 'true' }), annotations('7')]);
    assert.deepEqual(spec, lasting);
  });

  test('gives no duration to a lock that has none', () => {
    const lease = withSpec(bid().lease, { leaseDurationSeconds: undefined });
    assert.equal(signOff(bid({ lease })).spec.leaseDurationSeconds, undefined);
  });

  test('is rebased onto what was written while it was held', () => {
    const old = offered('9', { renewed: 103 });
    old.metadata.annotations.note = 'added meanwhile';
    const { metadata, spec } = signOff(bid({ old }));
    assert.equal(metadata.resourceVersion, '9');
    assert.deepEqual(metadata.annotations, { ...annotations('9'), note: 'added meanwhile' });
    assert.deepEqual(spec, lasting);
  });
});

describe("the old leader's retake", () => {
  test('moves renewTime and until, and nothing else', () => {
    const stored = keepOffered(offered('7'), acquired(offered('7'), HOLDER, 103));
    assert.deepEqual(stored, offered('7', { renewed: 103 }));
  });

  test('stays an offer if the elector drops labels and annotations', () => {
    const retake = acquired(offered('7'), HOLDER, 103);
    retake.metadata = { ...retake.metadata, labels: undefined, annotations: undefined };
    assert.deepEqual(keepOffered(offered('7'), retake), offered('7', { renewed: 103 }));
  });

  test('does not move until back with its clock, which the gate would refuse', () => {
    const { metadata } = keepOffered(offered('7'), acquired(offered('7'), HOLDER, 50));
    assert.deepEqual(metadata, offered('7').metadata);
  });

  test('of the version before the offer is rebased, so that it never reads the blank holder', () => {
    const renewal = held('6', { renewed: 101 });
    assert.deepEqual(
      JSON.parse(JSON.stringify(keepOffered(offered('7'), renewal))),
      offered('7', { renewed: 101 }),
    );
  });

  test('is not rebased onto a later renewal', () => {
    const stored = keepOffered(offered('9', { renewed: 103 }), acquired(offered('7'), HOLDER, 101));
    assert.equal(stored.metadata.resourceVersion, '7');
  });
});

test("a withdrawal restores the stamp's holder in the write that drops the offer, and tidying does not", () => {
  const metadata = {
    resourceVersion: '7',
    labels: ours({ offered: null }),
    annotations: ours({ until: null }),
  };
  assert.deepEqual(withdrawPatch(readLease(offered('7'))), { metadata, spec: { holderIdentity: HOLDER } });
  assert.deepEqual(tidyPatch(readLease(released('7', offered))), { metadata });
});
