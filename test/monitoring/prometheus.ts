/** Debian's Prometheus on the lab's network, set up from the chart's objects as the Prometheus Operator would. */
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { api, cluster, CLUSTER_SCRIPT, exec, type Json, path, PRODUCT, ROOT, until } from '../lab/index.ts';

/** The lab's network has a loopback of its own, so the port is free. */
const ADDRESS = '127.0.0.1:9090';
/** In place of the ServiceMonitor's, so that a test need not wait for minutes. */
const INTERVAL = '2s';

const SERVER = join(ROOT, 'test/prometheus');
const PROMTOOL = join(ROOT, 'test/promtool');

export interface Series {
  labels: Record<string, string>;
  value: number;
}

/**
 * The targets that the ServiceMonitor selects now, with the labels that the operator would give them. Debian builds
 * Prometheus without its discovery for Kubernetes.
 */
async function scrapeConfig({ selector, endpoints: [endpoint] }: Json): Promise<Json> {
  const select = (resource: string, labels: Json): Promise<Json[]> => {
    const pairs = Object.entries(labels).map((pair) => pair.join('='));
    return api.list(`${path(resource, PRODUCT)}?labelSelector=${encodeURIComponent(pairs.join())}`);
  };
  const [service] = await select('services', selector.matchLabels);
  const { name, namespace } = service.metadata;
  const { targetPort } = service.spec.ports.find((port: Json) => port.name === endpoint.port);
  const targets = (await select('pods', service.spec.selector)).map(({ metadata, spec, status }) => {
    const [container] = spec.containers;
    const { containerPort } = container.ports.find((port: Json) => port.name === targetPort);
    const labels = { job: name, service: name, namespace, pod: metadata.name, container: container.name };
    return { targets: [`${status.podIP}:${containerPort}`], labels: { ...labels, endpoint: endpoint.port } };
  });
  return {
    job_name: `serviceMonitor/${namespace}/${name}/0`,
    metrics_path: endpoint.path,
    static_configs: targets,
  };
}

/** Takes the specs of the ServiceMonitor and the PrometheusRule, and gives the function that stops it. */
export async function startPrometheus(monitor: Json, rules: Json): Promise<() => Promise<void>> {
  // The lab's network has no route out, so both are fetched from here.
  for (const program of [SERVER, PROMTOOL]) await exec(program, ['--version']);
  const folder = mkdtempSync(join(tmpdir(), 'prometheus-'));
  const file = (name: string): string => join(folder, name);
  const config = {
    global: { scrape_interval: INTERVAL, evaluation_interval: INTERVAL },
    rule_files: [file('rules.yaml')],
    scrape_configs: [await scrapeConfig(monitor)],
  };
  writeFileSync(file('rules.yaml'), JSON.stringify(rules));
  writeFileSync(file('config.yaml'), JSON.stringify(config));

  const flags = {
    'config.file': file('config.yaml'),
    'storage.tsdb.path': file('data'),
    'web.listen-address': ADDRESS,
  };
  const args = ['run', SERVER, ...Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`)];
  const server = spawn(CLUSTER_SCRIPT, args, { stdio: ['ignore', 'ignore', openSync(file('log'), 'w')] });
  const exited = once(server, 'exit');
  process.on('exit', () => server.kill());
  const log = (): string => readFileSync(file('log'), 'utf8');
  await until('Prometheus to start', () => server.exitCode !== null || log().includes('ready to receive'));
  assert.equal(server.exitCode, null, log());
  return async () => {
    server.kill();
    await exited;
    rmSync(folder, { recursive: true });
  };
}

export async function query(expression: string): Promise<Series[]> {
  const answer = await cluster.run([
    PROMTOOL,
    'query',
    'instant',
    '-o',
    'json',
    `http://${ADDRESS}`,
    expression,
  ]);
  return JSON.parse(answer).map(({ metric, value }: Json) => ({ labels: metric, value: Number(value[1]) }));
}
