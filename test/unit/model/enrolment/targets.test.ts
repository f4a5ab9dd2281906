import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseConfig } from '../../../../src/model/config/parse.ts';
import { enrol } from '../../../../src/model/enrolment/enrol.ts';
import { idleTargets } from '../../../../src/model/enrolment/idle-targets.ts';
import { nearestMode } from '../../../../src/model/enrolment/nearest-mode.ts';
import { podQueries } from '../../../../src/model/enrolment/pod-queries.ts';
import { resolveTargets } from '../../../../src/model/enrolment/target.ts';
import { MIRROR, pod } from '../../fixtures.ts';

const GOLD = { matchLabels: { tier: 'gold' } };
const LABELS = new Map([
  ['team-a', { tier: 'gold' }],
  ['team-b', {}],
  ['home', { tier: 'gold' }],
  ['kube-system', { tier: 'gold' }],
]);
const NAMES = [...LABELS.keys()];

function parse(...items) {
  const targets = items.map((item) => ({
    selector: { matchLabels: { app: 'web' } },
    election: 'after-exit',
    ...item,
  }));
  return parseConfig(JSON.stringify({ targets })).targets;
}
const resolve = (...items) => resolveTargets(parse(...items), 'home', LABELS);
const web = (namespace, more = {}) => pod({ metadata: { namespace, labels: { app: 'web' }, ...more } });
const enrolled = (targets) => NAMES.filter((name) => enrol(web(name), targets).value);

test("only a target that names it reaches kube-system or the install's namespace", () => {
  assert.deepEqual(enrolled(resolve({ namespace: '*' })), ['team-a', 'team-b']);
  assert.deepEqual(enrolled(resolve({ namespace: '*-b' })), ['team-b']);
  assert.deepEqual(enrolled(resolve({ namespaceSelector: GOLD })), ['team-a']);
  assert.deepEqual(enrolled(resolve({ namespace: 'home' }, { namespace: 'kube-system' })), [
    'home',
    'kube-system',
  ]);
  assert.equal(enrol(web('team-a', MIRROR), resolve({ namespace: '*' })).finding.reason, 'static-pod');
});

test('while namespaces are unknown, no later target takes a pod that a selector may have', () => {
  const targets = parse(
    { namespace: 'team-b' },
    { namespaceSelector: GOLD, election: 'observe' },
    { namespace: '*' },
  );
  assert.deepEqual(enrolled(resolveTargets(targets, 'home', undefined)), ['team-b']);
  assert.equal(enrol(web('team-a'), resolveTargets(targets, 'home', LABELS)).value.mode, 'observe');
});

test('each target that does nothing is named, with the cause', () => {
  const targets = resolve(
    { namespace: 'team-a' },
    { namespace: 'taem-a', name: 'typo' },
    { namespace: 'kube-*' },
    { namespaceSelector: { matchLabels: { tier: 'tin' } } },
    { namespace: 'team-*', selector: { matchLabels: { app: 'wbe' } } },
    { namespaceSelector: GOLD },
    { namespace: 'team-b', wait: '9s' },
  );
  const around = { namespaces: NAMES, pods: NAMES.map((name) => web(name)), preStop: false };
  assert.deepEqual(
    idleTargets(targets, around).map(({ reason, detail }) => `${reason} ${detail}`),
    [
      'target-no-namespace targets[1] (typo): taem-a',
      'target-no-namespace targets[2]: kube-*',
      'target-no-namespace targets[3]: namespaces with tier in (tin)',
      'target-no-pod targets[4]: app in (wbe) in team-*',
      'target-overruled targets[5]',
      'target-needs-webhook targets[6]',
    ],
  );
  const unknown = resolveTargets(parse({ namespaceSelector: GOLD }), 'home', undefined);
  assert.deepEqual(idleTargets(unknown, { ...around, namespaces: undefined }), []);
});

test('forty targets in forty namespaces take forty watches, not their product', () => {
  const namespaces = Array.from({ length: 40 }, (_, i) => `team-${i}`);
  const each = namespaces.map((app) => ({ namespace: 'team-*', selector: { matchLabels: { app } } }));
  const scopes = (items, install) => podQueries(resolve(...items), install).map(({ namespace }) => namespace);
  assert.deepEqual(scopes(each, { namespaces: [] }), Array(40).fill(undefined));
  assert.deepEqual(scopes(each, { namespaces: [...namespaces, 'other'] }), namespaces);
  assert.deepEqual(scopes([{ namespace: 'a-*' }, { namespace: 'b-*' }], { namespaces: [] }), [undefined]);
});

test('a mistyped mode gets the nearest, and a word that could mean any gets none', () => {
  const guesses = {
    'pre-stop': ['prestop', 'preStop', 'pre_stop', 'per-stop', 'pre-stp'],
    'after-exit': ['afterexit', 'After-Exit', 'after-stop', 'post-stop', 'on-exit'],
    observe: ['obsreve', 'observed'],
    disabled: ['disable', 'false', 'off'],
  };
  for (const [mode, typos] of Object.entries(guesses)) {
    for (const typo of typos) assert.equal(nearestMode(typo), mode, typo);
  }
  for (const word of ['true', 'Enabled', 'enable', 'on']) assert.equal(nearestMode(word), 'enabled');
  for (const word of ['leader', '']) assert.equal(nearestMode(word), undefined);
});
