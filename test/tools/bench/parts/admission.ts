/** The webhook's latency under a steady stream of new pods. */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { NODE_FLAGS } from '../../../../release/layers.ts';
import { api, electorArgs, labPath, path, PRODUCT, workloadObject, type Json } from '../../../lab/index.ts';
import type { Part } from '../part.ts';
import { atMost, count, milliseconds } from '../report/report.ts';
import { median, most, quantile } from '../statistics.ts';
import { applyLoad } from '../tls-load.ts';

const SERVER = join(import.meta.dirname, '../programs/admission-server.ts');
const PER_SECOND = 200;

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
async function startServer(cleanUp: DisposableStack): Promise<number> {
  const { spec } = await api.get(path('deployments', PRODUCT, PRODUCT));
  const options = spec.template.spec.containers[0].env.find(({ name }: Json) => name === 'NODE_OPTIONS');
  const server = fork(SERVER, [labPath('tls')], {
    execArgv: NODE_FLAGS,
    env: { NODE_OPTIONS: options?.value },
  });
  cleanUp.defer(() => server.kill());
  const [port] = await once(server, 'message', { signal: AbortSignal.timeout(60_000) });
  return port;
}

export const admission: Part = {
  name: 'admission',
  async run({ quick }) {
    using cleanUp = new DisposableStack();
    const [warmUpMs, measuredMs] = quick ? [300, 600] : [3000, 20_000];
    const load = {
      port: await startServer(cleanUp),
      ca: readFileSync(labPath('tls/ca.crt'), 'utf8'),
      servername: `${PRODUCT}.${PRODUCT}.svc`,
      path: '/mutate',
      body: await reviewOfPod(),
      expected: '"patch":',
      perSecond: PER_SECOND,
    };
    const latencies = await applyLoad(load, warmUpMs, measuredMs);
    const p99 = quantile(latencies, 0.99);
    return {
      table: [
        ['Reviews', 'Per second', 'Median latency', 'p99', 'Worst'],
        [
          count(latencies.length),
          count(PER_SECOND),
          ...[median(latencies), p99, most(latencies)].map(milliseconds),
        ],
      ],
      verdicts: [atMost(`p99 of injecting, at ${PER_SECOND} reviews a second`, p99, 10, milliseconds)],
    };
  },
};
