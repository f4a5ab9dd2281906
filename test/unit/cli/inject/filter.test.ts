import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { parseFilters } from '../../../../src/cli/inject/filter.ts';
import { injectManifest } from '../../../../src/cli/inject/inject.ts';

const LABEL = 'lease-handoff.io/election';
const workload = (apiVersion, kind, name, metadata = '{}') => `---
apiVersion: ${apiVersion}
kind: ${kind}
metadata: { name: ${name} }
spec:
  template:
    metadata: ${metadata}
    spec: { containers: [{ name: app }] }
`;
const JOB = workload('batch/v1', 'Job', 'ray-operator');
const MANIFEST = [
  workload('apps/v1', 'Deployment', 'ray-operator'),
  workload('apps/v1', 'Deployment', 'web'),
  workload('apps/v1', 'DaemonSet', 'agent'),
  workload('example.com/v1', 'StatefulSet', 'custom'),
  JOB,
].join('');

const inject = (only, text = MANIFEST) =>
  injectManifest(text, { shim: { image: 'shim' }, election: 'observe', only: only && parseFilters(only) });

const labelled = (only) =>
  parseAllDocuments(inject(only).text)
    .map((document) => document.toJS())
    .filter(({ spec }) => spec.template.metadata.labels?.[LABEL])
    .map(({ kind, metadata }) => `${kind}/${metadata.name}`)
    .join(' ');

test('without a filter, every built-in kind is labelled', () => {
  assert.equal(labelled(), 'Deployment/ray-operator Deployment/web DaemonSet/agent Job/ray-operator');
});

test('a filter takes kinds as kubectl spells them, and names with stars', () => {
  assert.equal(labelled('deployments,sts'), 'Deployment/ray-operator Deployment/web');
  assert.equal(labelled('deployment.apps/*-operator, DS'), 'Deployment/ray-operator DaemonSet/agent');
  assert.ok(inject('deploy').text.endsWith(JOB));
});

test('a template with its own label is still injected, and is not said to differ', () => {
  const own = workload('apps/v1', 'DaemonSet', 'own', `{ labels: { ${LABEL}: pre-stop } }`);
  const { text, warnings } = inject('deploy', MANIFEST + own);
  assert.match(text, /lease-handoff-shim/);
  assert.deepEqual(warnings, []);
});

test('a name that matches nothing is an error, and so are kinds if none matches', () => {
  assert.throws(() => inject('deploy/web,deploy/ray'), {
    message:
      '--only Deployment/ray matches nothing. The manifest has Deployment/ray-operator, Deployment/web, DaemonSet/agent, Job/ray-operator',
  });
  assert.throws(() => inject('sts,cj'), /--only StatefulSet, CronJob matches nothing/);
  assert.throws(() => inject('deploy', ''), /has no pod template$/);
});

test('a filter that cannot be read is refused', () => {
  for (const text of ['', 'deploy,', 'deploy/', '/web', 'deploy/a/b', 'deploy/a b']) {
    assert.throws(() => parseFilters(text), /KIND or KIND\/NAME/, text);
  }
  assert.throws(() => parseFilters('Rollout/web'), /Rollout is none of Deployment/);
});
