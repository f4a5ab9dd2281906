/** What goes wrong around the elections. Each fault lasts for about the time it is given, and then undoes itself. */
import { once } from 'node:events';
import { globSync, readFileSync } from 'node:fs';
import {
  api,
  apiServers,
  cluster,
  deleteByForce,
  deletePod,
  FENCE_POLICY,
  isReady,
  labPath,
  nodeNames,
  partOf,
  path,
  product,
  signalContainer,
  sleep,
  until,
  type ApiServer,
  type Json,
} from '../../lab/index.ts';
import { LONG_OUTAGE, type Fault } from './check/facts.ts';
import { LOST_NODE_FAULTS } from './lost-node.ts';
import { harm, HARMS, pidsOf, type Harm } from './processes.ts';
import type { Random } from './random.ts';
import type { Recorder, Step } from './recorder.ts';

export interface Occasion {
  /** Waits for the fault's step. */
  due: () => Promise<unknown>;
  /** Says that this node's heartbeats stop. */
  silences: (node: string) => void;
  recorder: Recorder;
  random: Random;
}

export interface FaultKind {
  removes?: Fault['removes'];
  /** It begins at this step of the next offer. */
  at?: Step;
  /** It tests what the product does only after a minute of contact with the API server, which it does not break. */
  needsContact?: boolean;
  /** Whether the lab is large enough for it. */
  applies?: () => boolean;
  run: (ms: number, occasion: Occasion) => Promise<unknown>;
}

const FENCE = path('fences', '', 'default');
const SLOW = { timeout: 180_000, every: 500 };

const replicas = async (count: number): Promise<Json[]> =>
  (await product.pods()).filter(isReady).slice(0, count);

async function during(
  ms: number,
  start: () => Promise<unknown>,
  undo: () => Promise<unknown>,
): Promise<void> {
  try {
    await start();
    await sleep(ms);
  } finally {
    await undo();
  }
}

function toOneOf<T>(
  targets: () => T[],
  start: (target: T) => Promise<unknown>,
  undo: (target: T) => Promise<unknown>,
): FaultKind['run'] {
  return (ms, { random }) => {
    const target = random.pick(targets());
    return during(
      ms,
      () => start(target),
      () => undo(target),
    );
  };
}

const silence =
  (
    nodes: () => string[],
    start: (node: string) => Promise<unknown>,
    undo: (node: string) => Promise<unknown>,
  ) =>
  (ms: number, occasion: Occasion) => {
    const node = occasion.random.pick(nodes());
    occasion.silences(node);
    return toOneOf(() => [node], start, undo)(ms, occasion);
  };

const kill = (count: number) => async (): Promise<void> => {
  for (const pod of await replicas(count)) {
    await signalContainer(pod, 'KILL');
    // Else the kubelet's back-off would keep it down for minutes, from the fifth kill on.
    await deletePod(pod, { gracePeriodSeconds: 0 });
  }
};

const pause = (count: number) => async (ms: number) => {
  const pods = await replicas(count);
  const signalAll = (signal: 'STOP' | 'CONT') => () =>
    Promise.all(pods.map((pod) => signalContainer(pod, signal)));
  await during(ms, signalAll('STOP'), signalAll('CONT'));
};

const harmReplicas =
  (how: Harm) =>
  async (ms: number, { due }: Occasion) => {
    const pods = await replicas(2);
    const pids = pidsOf(pods);
    await due();
    if (!(await harm(pids, how, ms))) throw new Error('No process of a replica was found.');
    if (how === 'killed') for (const pod of pods) await deletePod(pod, { gracePeriodSeconds: 0 });
  };

const WEBHOOK_STEPS = ['offer', 'retake', 'request'] as const;
type OfferFault = `both replicas ${Harm} at the ${(typeof WEBHOOK_STEPS)[number]}`;

/** Both, since either may hold the write. After a sign-off or a withdrawal the webhook has no part in the offer. */
const OFFER_FAULTS = Object.fromEntries(
  WEBHOOK_STEPS.flatMap((at) =>
    HARMS.map((how): [OfferFault, FaultKind] => [
      `both replicas ${how} at the ${at}`,
      { at, run: harmReplicas(how) },
    ]),
  ),
) as Record<OfferFault, FaultKind>;

/** Resets each replica's connections to the API server, once a second. `ss` lists those that it ended. */
async function cutWatches(ms: number): Promise<void> {
  const pods = await replicas(2);
  let cut = '';
  for (const end = Date.now() + ms; Date.now() < end; await sleep(1000)) {
    for (const { status } of pods) {
      cut += await cluster.run(['ss', '--kill', '--no-header', '--tcp', `dst ${status.podIP} sport = :6443`]);
    }
  }
  if (!cut) throw new Error('No connection was cut. The kernel may lack CONFIG_INET_DIAG_DESTROY.');
}

/** Drops what the API server sends to one replica, whose caches go stale with no error to tell it so. */
async function stallWatches(ms: number): Promise<void> {
  const [{ status }] = await replicas(1);
  const match = ['--destination', status.podIP, '--protocol', 'tcp', '--source-port', '6443'];
  const rule = (verb: string) => () =>
    cluster.run(['iptables', '--wait', verb, 'OUTPUT', ...match, '--jump', 'DROP']);
  await during(ms, rule('--insert'), rule('--delete'));
}

const remove = (resource: string) => async (ms: number) => {
  const url = path(resource, '', FENCE_POLICY);
  const { apiVersion, kind, metadata, spec } = await api.get(url);
  const { name, labels, annotations } = metadata;
  const restore = () => api.create({ apiVersion, kind, metadata: { name, labels, annotations }, spec });
  await during(ms, () => deleteByForce(url), restore);
  await until('the fence to hold again', product.fenceHolds, SLOW);
};

async function removeFence(): Promise<void> {
  await deleteByForce(FENCE);
  await until('a new Fence', () => api.find(FENCE), SLOW);
}

const hasServers = (): boolean => apiServers().length > 1;

async function admissionIsBack(): Promise<void> {
  await until('pods to be admitted again', product.injects, SLOW);
  await until('the fence to hold again', product.fenceHolds, SLOW);
}

const restartApiServer =
  (stop: (server: ApiServer) => Promise<unknown>) =>
  async (_: number, { random }: Occasion) => {
    const server = random.pick(apiServers());
    await stop(server);
    await cluster.start(server);
    await admissionIsBack();
  };

/** All servers at once. Every leader with a lease of 15 s gives up, and its lock expires. */
async function longOutage(ms: number): Promise<void> {
  await during(
    15_000 + ms,
    () => cluster.stop('apiserver'),
    () => cluster.start('apiserver'),
  );
  await admissionIsBack();
}

/** How often the API servers have logged that they skip the policy. */
export const policySkips = (): number =>
  globSync(labPath('log/apiserver*.log'))
    .map((file) => readFileSync(file, 'utf8'))
    .join('')
    .match(/failed to find resource referenced by paramKind.*Kind=Fence/g)?.length ?? 0;

export const FAULTS = {
  'one replica killed': { run: kill(1) },
  'both replicas killed': { run: kill(2) },
  'one replica paused': { run: pause(1) },
  'both replicas paused': { run: pause(2) },
  ...OFFER_FAULTS,
  'watches cut': { run: cutWatches },
  'watches of one replica stalled': { run: stallWatches },
  'API server restarted': { removes: 'apiserver', run: restartApiServer(cluster.stop) },
  'API server shut down and started': {
    removes: 'apiserver',
    applies: hasServers,
    run: restartApiServer(cluster.shutDown),
  },
  [LONG_OUTAGE]: { removes: 'apiserver', run: longOutage },
  'API server paused': {
    removes: 'apiserver',
    run: toOneOf(
      apiServers,
      (server) => cluster.signal(server, 'STOP'),
      (server) => cluster.signal(server, 'CONT'),
    ),
  },
  "API server's view of the Fence held": {
    applies: hasServers,
    run: toOneOf(
      apiServers,
      (server) => cluster.lag(server, 'hold'),
      (server) => cluster.lag(server, 'off'),
    ),
  },
  'kubelet restarted': {
    run: silence(
      nodeNames,
      (node) => cluster.stop(partOf(node, 'kubelet')),
      (node) => cluster.start(partOf(node, 'kubelet')),
    ),
  },
  'node cut off': {
    applies: () => nodeNames().length > 1,
    run: silence(() => nodeNames().slice(1), cluster.cut, cluster.reconnect),
  },
  ...LOST_NODE_FAULTS,
  'policy removed': { removes: 'policy', run: remove('validatingadmissionpolicies') },
  'binding removed': { removes: 'policy', run: remove('validatingadmissionpolicybindings') },
  'Fence removed': { removes: 'fence', run: removeFence },
} satisfies Record<string, FaultKind>;

export type FaultName = keyof typeof FAULTS;

export const applies = (name: FaultName): boolean => (FAULTS[name] as FaultKind).applies?.() ?? true;

export const needsContact = (name: FaultName): boolean => (FAULTS[name] as FaultKind).needsContact ?? false;

async function now(): Promise<Fault['from']> {
  const { metadata } = await until(
    'a revision',
    () => api.get(`${path('configmaps', 'default')}?limit=1`),
    SLOW,
  );
  return { revision: Number(metadata.resourceVersion), at: Date.now() };
}

/** Returns once both replicas are back, so that the next fault finds something to break. */
export async function inflict(
  name: FaultName,
  ms: number,
  recorder: Recorder,
  random: Random,
): Promise<Fault> {
  const { removes, at, run }: FaultKind = FAULTS[name];
  const from = await now();
  const skips = policySkips();
  const due = async (): Promise<void> => {
    if (at) await once(recorder, at, { signal: AbortSignal.timeout(60_000) });
    from.at = Date.now();
  };
  let silences: string | undefined;
  const occasion = { due, recorder, random, silences: (node: string) => void (silences = node) };
  // The rest of the run is still worth judging. The summary shows such a fault apart.
  const kind = await run(ms, occasion).then(
    () => name,
    (error: Error) => {
      console.warn(`${name}: ${error.message}`);
      return `${name} (incomplete)`;
    },
  );
  await until('both replicas', async () => (await replicas(2)).length === 2, SLOW);
  return { kind, removes, silences, policySkipped: policySkips() > skips, from, to: await now() };
}
