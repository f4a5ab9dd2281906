import assert from 'node:assert/strict';
import { test } from 'node:test';
import { enrol } from '../../../../src/model/enrolment/enrol.ts';
import { namesLock, parseLockPatterns } from '../../../../src/model/enrolment/lock-patterns.ts';
import { formatSelector, selects } from '../../../../src/model/enrolment/selector.ts';
import { MIRROR, pod, settings } from '../../fixtures.ts';

const labelled = (value, metadata = {}) =>
  pod({
    metadata: { labels: { app: 'web', ...(value && { 'lease-handoff.io/election': value }) }, ...metadata },
  });
const target = (more) => ({
  ...{ namespace: 'ns', selector: { matchLabels: { app: 'web' } }, static: false },
  ...{ settings: settings({ mode: 'observe' }), ...more },
});
const outcome = (subject, targets = []) => {
  const result = enrol(subject, targets);
  return result.finding?.reason ?? result.value.mode;
};

test("a pod's own label wins over a target", () => {
  assert.equal(outcome(labelled(), [target()]), 'observe');
  assert.equal(outcome(labelled(), [target({ namespace: 'other' })]), 'not-labelled');
  assert.equal(outcome(labelled('pre-stop'), [target()]), 'pre-stop');
  assert.equal(outcome(labelled('disabled'), [target()]), 'disabled');
  assert.equal(outcome(labelled('true'), [target()]), 'unknown-mode');
});

test('a mirror pod is enrolled by a static target alone', () => {
  assert.equal(outcome(labelled('after-exit', MIRROR), [target()]), 'static-pod');
  assert.equal(outcome(labelled(undefined, MIRROR), [target({ static: true })]), 'observe');
  assert.equal(outcome(labelled(), [target({ static: true })]), 'not-labelled');
});

test('a mistyped annotation enrols nothing, rather than more than was meant', () => {
  for (const [key, value] of [
    ['on-crash', 'Keep'],
    ['clear', 'delete'],
    ['locks', 'a/b/c'],
    ['locks', 'a b'],
    ['locks', ''],
  ]) {
    const annotations = { [`lease-handoff.io/${key}`]: value };
    assert.equal(outcome(labelled('pre-stop', { annotations })), 'invalid-annotation', value);
  }
});

test('locks may be typed with spaces, line breaks and a last comma', () => {
  const patterns = parseLockPatterns(' a.b ,\n configmap:other/c-*-d,\n');
  const names = (kind, namespace, name) => namesLock(patterns, 'ns', { kind, namespace, name });
  assert.equal(names('Lease', 'ns', 'a.b'), true);
  assert.equal(names('Lease', 'ns', 'axb'), false);
  assert.equal(names('Lease', 'other', 'a.b'), false);
  assert.equal(names('ConfigMap', 'other', 'c-1-d'), true);
  assert.equal(names('ConfigMap', 'other', 'c-d'), false);
  assert.equal(names('Lease', 'other', 'c-1-d'), false);
});

test('a selector means the same here and as a query', () => {
  const matchExpressions = [
    { key: 'tier', operator: 'NotIn', values: ['a', 'b'] },
    { key: 'constructor', operator: 'DoesNotExist' },
  ];
  const selector = { matchLabels: { app: 'web' }, matchExpressions };
  assert.equal(formatSelector(selector), 'app in (web),tier notin (a,b),!constructor');
  assert.equal(selects(selector, { app: 'web' }), true);
  assert.equal(selects(selector, { app: 'web', tier: 'b' }), false);
  assert.equal(selects(selector), false);
});
