/** Seeded fuzzing of what reads text that anybody may write. */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { namesLock, parseLockPatterns } from '../../../src/model/enrolment/lock-patterns.ts';
import { parseMark } from '../../../src/handover/rules/mark.ts';
import { releasePatch } from '../../../src/model/locks/release.ts';
import { namesInHolder } from '../../../src/model/locks/identity.ts';
import { LEADER_ANNOTATION, readAnnotated } from '../../../src/model/locks/read.ts';
import { UUID } from '../fixtures.ts';

const check = (...args) => fc.assert(fc.property(...args), { seed: 1, numRuns: 3000 });
const madeOf = (...parts) =>
  fc.array(fc.oneof(fc.constantFrom(...parts), fc.string({ maxLength: 2 }))).map((all) => all.join(''));

test('a list of locks gives only names that are safe in a path', () =>
  check(madeOf('configmap:', 'a', 'b', '/', ',', '*', ' ', '\n'), (text) => {
    for (const { namespace = 'own', name } of parseLockPatterns(text) ?? []) {
      assert.match(`${namespace}/${name}`, /^[a-z0-9-]+\/[a-z0-9.*-]+$/);
    }
  }));

test('a star matches as a regular expression would', () =>
  check(fc.stringMatching(/^[ab*]{1,6}$/), fc.stringMatching(/^[ab]{1,6}$/), (glob, name) => {
    const expected = new RegExp(`^${glob.replaceAll('*', '.*')}$`).test(name);
    assert.equal(
      namesLock(parseLockPatterns(glob), 'ns', { kind: 'Lease', namespace: 'ns', name }),
      expected,
    );
  }));

test('a mark has a UID and a real time, or is none', () =>
  check(madeOf('uid/', '2030-01-01T', '2030-13-41T', '00:00:01', '.5', 'Z', '+01:00'), (text) => {
    const mark = parseMark(text);
    if (mark) assert.ok(text.startsWith(`${mark.podUid}/`) && Number.isFinite(mark.deadline));
  }));

test('the names in a holder string are parts of it, and never empty', () =>
  check(madeOf('web', `_${UUID}`, 'elector-', '-7', '-external-cert-manager-controller'), (holder) => {
    for (const name of namesInHolder(holder)) assert.ok(name !== '' && holder.includes(name));
  }));

test('any ConfigMap record is read without a fault, and a release keeps its other keys', () => {
  const key = fc.constantFrom('holderIdentity', 'renewTime', 'acquireTime', 'leaseDurationSeconds', 'other');
  const value = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.constantFrom({ toString: 1 }, [{ toString: 1 }]));
  return check(fc.dictionary(key, value), (record) => {
    const lock = readAnnotated(
      'ConfigMap',
      { metadata: { annotations: { [LEADER_ANNOTATION]: JSON.stringify(record) } } },
      0,
    );
    assert.equal(typeof lock.holder, 'string');
    const written = releasePatch(lock, undefined, 0).metadata.annotations[LEADER_ANNOTATION];
    assert.equal(written, JSON.stringify({ ...record, holderIdentity: '' }));
  });
});
