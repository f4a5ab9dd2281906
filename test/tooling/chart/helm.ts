import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';

/* eslint-disable @typescript-eslint/no-explicit-any -- rendered YAML has no type */

export const ROOT = join(import.meta.dirname, '../../..');
export const CHART = join(ROOT, 'manifests/chart');

/** Not the usual one, so that a template that assumes it shows. */
export const NAMESPACE = 'platform';

export const STATIC_TARGET = {
  namespace: 'kube-system',
  selector: { matchLabels: { component: 'kube-scheduler' } },
  election: 'after-exit',
  static: true,
  locks: 'kube-scheduler',
};

export const MONITORING = {
  metrics: {
    serviceMonitor: { enabled: true },
    prometheusRule: { enabled: true },
    dashboard: { enabled: true },
  },
};

function helm(values: object, flags: string[]) {
  const args = ['template', 'any-name', CHART, '--namespace', NAMESPACE, '--values', '-', ...flags];
  const result = spawnSync('helm', args, { input: JSON.stringify(values), encoding: 'utf8' });
  assert.ifError(result.error);
  return result;
}

export function render(values: object = {}, ...flags: string[]) {
  const { status, stdout, stderr } = helm(values, flags);
  assert.equal(status, 0, stderr);
  const objects: any[] = parseAllDocuments(stdout)
    .map((document) => document.toJS())
    .filter(Boolean);
  const all = (kind: string) => objects.filter((object) => object.kind === kind);
  const one = (kind: string, name = 'lease-handoff') => {
    const found = all(kind).filter(({ metadata }) => metadata.name === name);
    assert.equal(found.length, 1, `${kind}/${name}`);
    return found[0];
  };
  const pod = one('Deployment').spec.template;
  const config: string = one('ConfigMap').data['config.yaml'];
  return { text: stdout, objects, all, one, pod, container: pod.spec.containers[0], config };
}

/** Helm's message for values that it must refuse. */
export function refusal(values: object, ...flags: string[]): string {
  const { status, stderr } = helm(values, flags);
  assert.notEqual(status, 0, 'the chart accepted these values');
  return stderr;
}
