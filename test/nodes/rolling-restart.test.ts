import assert from 'node:assert/strict';
import { test } from 'node:test';
import { apiServers, cluster, deletePod, product, until, type ApiServer } from '../lab/index.ts';
import { checkAll, deployAll, TOGETHER, type Case, type Workload } from './cases.ts';

/** A restart may cost a handover its release. The lock then expires, within the harness's patience. */
const SHORT = { timings: [30, 20, 1] } as const;
const CASES: Case[] = [
  // It writes on long after it has lost its lock, so that a server which starts meanwhile must refuse it.
  { title: 'pre-stop', options: { mode: 'pre-stop', ...SHORT, drain: 20, flags: { 'exit-on-loss': false } } },
  { title: 'pre-stop with wait', options: { mode: 'pre-stop', ...SHORT, annotations: { wait: '20s' } } },
  { title: 'after-exit with wait', options: { mode: 'after-exit', ...SHORT, annotations: { wait: '20s' } } },
];

/** Deletes each leader in turn, until one has been deleted after the signal. */
async function handOver({ web }: Workload, done: AbortSignal): Promise<void> {
  for (let last = false; !last;) {
    last = done.aborted;
    const { leader } = await web.settled();
    await until('a server to take the deletion', () => deletePod(leader).then(() => true));
    await web.successor(leader);
  }
}

const WAYS: Record<string, (server: ApiServer) => Promise<unknown>> = {
  'shut down': cluster.shutDown,
  killed: cluster.stop,
};

for (const [way, stop] of Object.entries(WAYS)) {
  test(`each API server in turn is ${way} and started again, during handovers`, TOGETHER, async (t) => {
    const workloads = await deployAll(t, CASES, 'node-2');
    t.after(() => cluster.start('apiserver').then(product.ready));

    const done = new AbortController();
    const handovers = new Map(workloads.map((workload) => [workload, handOver(workload, done.signal)]));
    const ended = Promise.allSettled(handovers.values());
    try {
      for (const server of apiServers()) {
        await stop(server);
        await cluster.start(server);
      }
    } finally {
      done.abort();
      await ended;
    }

    await checkAll(t, workloads, async (workload) => {
      const { history, web } = workload;
      await handovers.get(workload);
      await until('the old leaders to exit', () =>
        web.pods().every((pod) => !pod.metadata.deletionTimestamp),
      );
      const early = history
        .changes('leases')
        .filter(({ object }) => object.metadata.annotations?.['lease-handoff.io/signed-off']);
      assert.ok(history.releases().length + early.length > 0, 'Every lock expired');
    });
  });
}
