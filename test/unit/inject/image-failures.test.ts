import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ImageFailures } from '../../../src/inject/rules/image-pull.ts';
import { at, pod, stamp } from '../fixtures.ts';

const MINUTE = 60;
const PULLS = {
  stuck: { type: 'stuck', reason: 'ErrImagePull' },
  pending: { type: 'pending' },
  pulled: { type: 'pulled' },
  gone: undefined,
};

/** `see('a/1', seconds, ...states)` shows pod 1 of the namespace a, created at those seconds, in each state. */
function watch() {
  const failures = new ImageFailures();
  const see = (key, seconds, ...states) => {
    const [namespace, name] = key.split('/');
    const metadata = { namespace, uid: key, creationTimestamp: stamp(seconds) };
    for (const state of states) failures.note(pod({ name, metadata }), PULLS[state], at(seconds));
  };
  const suspended = (seconds) => [...'abcz'].filter((name) => failures.causeIn(name, at(seconds))).join('');
  return { failures, see, suspended };
}

test('a stuck pod stops injection in its namespace alone, and for ten minutes after it is gone', () => {
  const { failures, see, suspended } = watch();
  see('a/1', 0, 'pending', 'stuck');
  assert.equal(failures.causeIn('a', at(0)), 'ErrImagePull in a/1');
  assert.equal(suspended(90 * MINUTE), 'a');
  see('a/1', 90 * MINUTE, 'gone');
  // The cache tells of a pod once more when it forgets it.
  see('a/1', 91 * MINUTE, 'gone');
  assert.equal(suspended(100 * MINUTE - 1), 'a');
  assert.equal(suspended(100 * MINUTE), '');
  assert.equal(failures.count(at(100 * MINUTE)), 0);
});

test('a pull in that namespace ends it, unless a pod is still stuck', () => {
  const { see, suspended } = watch();
  see('a/1', 0, 'stuck');
  see('a/2', 1, 'pending', 'pulled');
  assert.equal(suspended(1), 'a');
  see('a/1', 2, 'pulled');
  assert.equal(suspended(2), '');
});

test("neither an old pull nor another namespace's ends it", () => {
  const { see, suspended } = watch();
  see('a/old', 0, 'pending', 'pulled');
  see('a/1', 1, 'stuck', 'gone');
  see('a/old', 2, 'pulled');
  see('b/1', 2, 'pending', 'pulled');
  assert.equal(suspended(2), 'a');
  see('a/2', 3, 'pending', 'pulled');
  assert.equal(suspended(3), '');
});

test('three namespaces stop it everywhere, for an hour at most, however many pods they add', () => {
  const { see, suspended } = watch();
  for (const key of ['a/1', 'a/2', 'a/3', 'b/1']) see(key, 0, 'stuck');
  assert.equal(suspended(0), 'ab');
  see('c/1', 0, 'stuck');
  for (const key of ['a/4', 'b/4', 'c/4']) see(key, 59 * MINUTE, 'stuck');
  assert.equal(suspended(59 * MINUTE), 'abcz');
  assert.equal(suspended(60 * MINUTE), 'abc');
});

test('a pull anywhere narrows it to those three, until pods become stuck anew', () => {
  const { see, suspended } = watch();
  const stick = (name) => [...'abc'].forEach((namespace) => see(`${namespace}/${name}`, 0, 'stuck'));
  stick('1');
  see('z/1', 0, 'pending', 'pulled');
  stick('1');
  assert.equal(suspended(0), 'abc');
  stick('2');
  assert.equal(suspended(0), 'abcz');
});
