import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { TemplatePods } from '../../../src/inject/template-pods.ts';

function setUp() {
  const known = new Map();
  const reads = [];
  const pods = new TemplatePods({ get: (uid) => (reads.push(uid), known.get(uid)) });
  function show(uid, template, goneAt = undefined) {
    const injection = { owner: 'web', template, step: 'init-container' };
    known.set(uid, { pod: { metadata: { namespace: 'ns', uid }, injection }, goneAt });
    return pods.follow(uid);
  }
  return { known, reads, pods, show, uidsOf: (key) => pods.of(key).map(({ metadata }) => metadata.uid) };
}

describe("a template's pods", () => {
  it('are found without a look at the other pods of the namespace', () => {
    const { reads, show, uidsOf } = setUp();
    for (let index = 0; index < 100; index++) show(`other-${index}`, `${index}`);
    const key = show('a', 'new');
    show('b', 'new');
    reads.length = 0;
    assert.deepEqual(uidsOf(key), ['a', 'b']);
    assert.deepEqual(reads, ['a', 'b']);
  });

  it('leave out one that is gone, is forgotten, or has had its note changed', () => {
    const { known, pods, show, uidsOf } = setUp();
    const [key] = ['stays', 'gone', 'forgotten', 'edited'].map((uid) => show(uid, 'old'));
    assert.equal(show('gone', 'old', 1), key);
    known.delete('forgotten');
    assert.equal(pods.follow('forgotten'), undefined);
    assert.deepEqual(uidsOf(show('edited', 'new')), ['edited']);
    assert.deepEqual(uidsOf(key), ['stays']);
  });
});
