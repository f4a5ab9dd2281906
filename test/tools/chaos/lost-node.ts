/** Faults that take a node away for longer than a lease, with single replicas on it for the product to replace. */
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { cluster, nodeNames, partOf, product, sleep, until } from '../../lab/index.ts';
import { healthy, nodeOf, onlyOn } from '../../nodes/placement.ts';
import { LOST_NODE } from './check/facts.ts';
import { Election } from './election.ts';
import type { FaultKind, Occasion } from './faults.ts';
import type { Recorder, Step } from './recorder.ts';
import { castaways } from './workloads.ts';

const SLOW = { timeout: 180_000, every: 500 };
/** A lease, a missed heartbeat and a pod's start, on a busy machine. */
const LOST_MS = 35_000;

/** The same one each time, so that the replica on another node stays in contact with the API server. */
async function nodeToLose(): Promise<string> {
  const hosts = (await product.pods()).map(nodeOf);
  const node = nodeNames()
    .slice(1)
    .findLast((name) => hosts.some((host) => host !== name));
  if (!node) throw new Error('Both replicas are on the only node that can be lost.');
  return node;
}

/** They are new each time, since a workload's leader is replaced only once in five minutes. */
async function strand(node: string, recorder: Recorder): Promise<Election[]> {
  const elections = castaways(randomBytes(2).toString('hex')).map((each) => new Election(each, recorder));
  await onlyOn([node], async () => {
    for (const election of elections) await election.deploy();
    await until('their scheduling', () => elections.every((each) => each.pods().some(nodeOf)), SLOW);
  });
  await until('their stamps', () => elections.every((each) => each.isStamped()), SLOW);
  return elections;
}

async function dismiss(election: Election): Promise<void> {
  const { recorder, workload } = election;
  const revisionOfWrite = (): number => recorder.lastWrites.get(workload.locks[0] ?? '')?.revision ?? 0;
  const before = revisionOfWrite();
  await until('a leader', () => election.leader() && revisionOfWrite() > before, SLOW).catch(() =>
    recorder.facts.leaderless.push(...workload.locks),
  );
  await election.remove();
}

type Absence = (elections: Election[], occasion: Occasion) => Promise<unknown>;

const lose = (what: 'node' | 'kubelet', absence: Absence): FaultKind => ({
  needsContact: true,
  applies: () => nodeNames().length > 2,
  run: async (_, occasion) => {
    const node = await nodeToLose();
    const kubelet = partOf(node, 'kubelet');
    const elections = await strand(node, occasion.recorder);
    await occasion.due();
    occasion.silences(node);
    try {
      await (what === 'node' ? cluster.cut(node) : cluster.stop(kubelet));
      await absence(elections, occasion);
    } finally {
      await (what === 'node' ? cluster.reconnect(node) : cluster.start(kubelet));
      await Promise.all([healthy(node), ...elections.map(dismiss)]);
    }
  },
});

const untilStep =
  (step: Step): Absence =>
  async (elections, { recorder }) => {
    const stranded = elections.map((each) => each.leader()?.metadata.uid);
    const signal = AbortSignal.timeout(LOST_MS);
    while (!stranded.includes((await once(recorder, step, { signal }))[0]));
  };

export const LOST_NODE_FAULTS = {
  [LOST_NODE]: lose('node', () => sleep(LOST_MS)),
  'node lost, back at the deletion': lose('node', untilStep('deletion')),
  'node lost, back at the fence': lose('node', untilStep('fence')),
  'node lost, back at any moment': lose('node', (_, { random }) => sleep(random.between(8000, 22_000))),
  'kubelet lost under leaders that renew': lose('kubelet', () => sleep(LOST_MS)),
};
