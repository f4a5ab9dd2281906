/** The webhook's throughput, against express doing nothing. */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { api, electorArgs, labPath, path, PRODUCT, workloadObject, type Json } from '../../../lab/index.ts';
import type { Part } from '../part.ts';
import { atLeast, count, milliseconds, times } from '../report/report.ts';
import { interleave, least, median, quantile } from '../statistics.ts';
import { applyLoad } from '../tls-load.ts';

const SERVER = join(import.meta.dirname, '../programs/admission-server.ts');

/** Its pod has the defaults and the token mount that the API server adds before it calls a webhook. */
async function reviewOfPod(): Promise<string> {
  const draft = workloadObject('default', {
    kind: 'Pod',
    name: 'default',
    image: 'app',
    args: electorArgs({}),
  });
  const object = await api.create(draft, '?dryRun=All');
  object.metadata.labels['lease-handoff.io/election'] = 'pre-stop';
  const request = {
    uid: crypto.randomUUID(),
    kind: { group: '', version: 'v1', kind: 'Pod' },
    resource: { group: '', version: 'v1', resource: 'pods' },
    namespace: 'default',
    operation: 'CREATE',
    userInfo: { username: 'system:serviceaccount:kube-system:replicaset-controller' },
    object,
  };
  return JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request });
}

/** Node gets the options that the chart gives it. */
async function startServer(kind: string, cleanUp: DisposableStack): Promise<number> {
  const { spec } = await api.get(path('deployments', PRODUCT, PRODUCT));
  const options = spec.template.spec.containers[0].env.find(({ name }: Json) => name === 'NODE_OPTIONS');
  const server = fork(SERVER, [kind, labPath('tls')], { env: { NODE_OPTIONS: options?.value } });
  cleanUp.defer(() => server.kill());
  const [port] = await once(server, 'message', { signal: AbortSignal.timeout(60_000) });
  return port;
}

export const admission: Part = {
  name: 'admission',
  async run({ quick }) {
    using cleanUp = new DisposableStack();
    const [rounds, roundMs, warmUpMs] = quick ? [2, 300, 300] : [10, 1000, 3000];
    const common = {
      ca: readFileSync(labPath('tls/ca.crt'), 'utf8'),
      servername: `${PRODUCT}.${PRODUCT}.svc`,
      path: '/mutate',
      body: await reviewOfPod(),
    };
    const prepare = async (name: string, kind: string, expected: string) => {
      const load = { ...common, port: await startServer(kind, cleanUp), expected };
      await applyLoad(load, warmUpMs);
      return { name, load, rates: [] as number[], latencies: [] as number[] };
    };
    const fixed = await prepare('express, fixed answer', 'fixed', '"allowed":true');
    const webhook = await prepare('The webhook, injecting', 'webhook', '"patch":');

    for (const server of interleave([fixed, webhook], rounds)) {
      const { perSecond, latencies } = await applyLoad(server.load, roundMs);
      server.rates.push(perSecond);
      server.latencies = server.latencies.concat(latencies);
    }
    const ratio = median(webhook.rates) / median(fixed.rates);
    return {
      table: [
        ['Server', 'Requests', 'Per second: median (worst)', 'Median latency', 'p99'],
        ...[fixed, webhook].map(({ name, rates, latencies }) => [
          name,
          count(latencies.length),
          `${count(median(rates))} (${count(least(rates))})`,
          milliseconds(median(latencies)),
          milliseconds(quantile(latencies, 0.99)),
        ]),
      ],
      verdicts: [atLeast('Reviews per second, against express with a fixed answer', ratio, 0.7, times)],
    };
  },
};
