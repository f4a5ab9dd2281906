import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { REASONS } from '../../../src/model/reasons/index.ts';
import { FENCE_LIMIT_BYTES } from '../../../src/fence/rules/entries.ts';
import { CHART, MONITORING, render, ROOT } from './helm.ts';

const { one, container } = render(MONITORING);
const ruleFile = one('PrometheusRule').spec;
const alerts: any[] = ruleFile.groups[0].rules;
const dashboard = JSON.parse(one('ConfigMap', 'lease-handoff-dashboard').data['lease-handoff.json']);
const queries: string[] = dashboard.panels.flatMap((panel: any) => panel.targets.map((t: any) => t.expr));

const CASES = join(import.meta.dirname, 'testdata/alerts-test.yaml');
const NOT_AVAILABLE = 69;
const skip =
  spawnSync(join(ROOT, 'test/promtool'), ['--version']).status === NOT_AVAILABLE && !process.env.CI;
const needsPromtool = { skip: skip && 'needs promtool on the PATH' };

function promtool(rules: object, ...args: string[]): void {
  using folder = mkdtempDisposableSync(join(tmpdir(), 'alerts-'));
  writeFileSync(join(folder.path, 'alerts.yaml'), JSON.stringify(rules));
  copyFileSync(CASES, join(folder.path, 'alerts-test.yaml'));
  const run = spawnSync(join(ROOT, 'test/promtool'), args, { cwd: folder.path, encoding: 'utf8' });
  assert.equal(run.status, 0, run.stdout + run.stderr);
}

test("by default, nothing needs the Prometheus Operator's CRDs", () => {
  assert.doesNotMatch(render().text, /monitoring\.coreos\.com|lease-handoff-dashboard/);
});

test("the ServiceMonitor reaches the pods' health port", () => {
  const { selector, endpoints } = one('ServiceMonitor').spec;
  const service = one('Service');
  assert.partialDeepStrictEqual(service.metadata.labels, selector.matchLabels);
  const { targetPort } = service.spec.ports.find((port: any) => port.name === endpoints[0].port);
  const { containerPort } = container.ports.find((port: any) => port.name === targetPort);
  assert.ok(container.args.includes(`--health-port=${containerPort}`));
});

test("the user's labels and runbook address are applied", () => {
  const settings = { enabled: true, labels: { release: 'prometheus' } };
  const runbookUrl = 'https://example.com/runbooks?page=1';
  const metrics = {
    serviceMonitor: settings,
    prometheusRule: { ...settings, runbookUrl },
    dashboard: settings,
  };
  const { one } = render({ metrics });
  for (const object of [
    one('ServiceMonitor'),
    one('PrometheusRule'),
    one('ConfigMap', 'lease-handoff-dashboard'),
  ]) {
    assert.equal(object.metadata.labels.release, 'prometheus');
  }
  const [{ annotations }] = one('PrometheusRule').spec.groups[0].rules;
  assert.equal(annotations.runbook_url, `${runbookUrl}#leasehandoffdown`);
});

test('the PrometheusRule is the plain rule file', () => {
  assert.deepEqual(ruleFile, parse(readFileSync(join(CHART, 'files/alerts.yaml'), 'utf8')));
});

test('with preStop.enabled: false, no alert misses the fence or the hook', () => {
  const { spec } = render({ ...MONITORING, preStop: { enabled: false } }).one('PrometheusRule');
  assert.equal(spec.groups[0].rules.length, alerts.length - 4);
  assert.doesNotMatch(JSON.stringify(spec), /_in_place|missed_injection/);
});

test('each alert links to its own runbook section', () => {
  const headings = readFileSync(join(ROOT, 'docs/runbooks.md'), 'utf8').match(/(?<=^#+ )LeaseHandoff\w+$/gm)!;
  assert.deepEqual(
    alerts.map(({ annotations }) => annotations.runbook_url),
    headings.map((heading) => `docs/runbooks.md#${heading.toLowerCase()}`),
  );
});

test('each alert fires when it should, and not before', needsPromtool, () => {
  const expectations = parse(readFileSync(CASES, 'utf8')).tests.flatMap((t: any) => t.alert_rule_test);
  for (const { alert } of alerts) {
    const fires = expectations.filter((e: any) => e.alertname === alert).map((e: any) => 'exp_alerts' in e);
    assert.deepEqual(new Set(fires), new Set([true, false]), `${alert} needs a firing and a quiet case`);
  }
  promtool(ruleFile, 'test', 'rules', 'alerts-test.yaml');
});

test("the dashboard's queries are PromQL", needsPromtool, () => {
  const rules = queries.map((query, i) => ({
    record: `q${i}`,
    expr: query.replaceAll(/\$__(rate_interval|range)/g, '5m'),
  }));
  promtool({ groups: [{ name: 'dashboard', rules }] }, 'check', 'rules', 'alerts.yaml');
});

test('the alerts select reason codes that exist', () => {
  const lists = alerts.flatMap(({ expr }) => expr.match(/(?<=reason=~")[^"]+/g) ?? []);
  assert.ok(lists.length > 0);
  for (const reason of lists.flatMap((list) => list.split('|'))) assert.ok(reason in REASONS, reason);
});

test("the alert and the panel know the Fence's real limit", () => {
  const text = [...alerts.map(({ expr }) => expr), ...queries].join();
  assert.deepEqual(text.match(/(?<=fence_bytes\S+ \/ )\d+/g)?.map(Number), [
    FENCE_LIMIT_BYTES,
    FENCE_LIMIT_BYTES,
  ]);
});
