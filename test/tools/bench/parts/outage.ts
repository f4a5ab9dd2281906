/** The API server is away for longer than any lease, so every leader gives up, exits and is restarted. */
import {
  api,
  cluster,
  nodeNames,
  partOf,
  path,
  product,
  sleep,
  until,
  type History,
  type Json,
} from '../../../lab/index.ts';
import { beginHandover, electCrowd, partsOfFault, type Samples } from '../handovers/crowd.ts';
import { reportOfEnd, sampleOf } from '../handovers/sample.ts';
import { OUTAGE, OUTAGE_SECONDS, type Scenario } from '../handovers/scenarios.ts';
import { HOSTNAME, placeOn } from '../nodes.ts';
import { openBenchScene, type Settings } from '../part.ts';

/** A kubelet retries the statuses that it could not send at this period, which counts from its own start. */
const STATUS_SYNC_MS = 10_000;
const WAIT = { every: 1000, timeout: 180_000 };

/** Kubelets that started together would all report at one random moment, and one outage would be one sample. */
async function staggerKubelets(nodes: string[]): Promise<void> {
  await Promise.all(
    nodes.map(async (node, i) => {
      await sleep((i / nodes.length) * STATUS_SYNC_MS);
      await cluster.restart(partOf(node, 'kubelet'));
    }),
  );
}

/** Gives the time of its first answer, which is before it says that it is ready. */
async function startApiServer(namespace: string): Promise<number> {
  const answers = (): Promise<number> => api.get(path('leases', namespace)).then(() => Date.now());
  const [at] = await Promise.all([until('an answer', answers, { every: 50 }), cluster.start('apiserver')]);
  return at;
}

function wasDown(history: History, pod: Json, at: number): boolean {
  const before = (msg: string): number => history.logged(pod, msg).filter((line) => line.at < at).length;
  return before('started') <= before('exit');
}

async function causeOutage(scenarios: Scenario[], { log }: Settings): Promise<Samples> {
  const nodes = nodeNames();
  await staggerKubelets(nodes);
  await using scene = await openBenchScene('outage');
  const { history, namespace, defer } = scene;
  const members = await electCrowd(scene, scenarios, (pod, i) =>
    placeOn(pod, { [HOSTNAME]: nodes[i % nodes.length] ?? '' }),
  );
  await product.ready();
  await Promise.all(members.map(({ elector }) => elector.established()));

  log(`stopping the API server, under ${members.length} leaders`);
  const ended = members.map((member) => ({ ...member, handover: beginHandover(history, member.elector) }));
  defer(() => cluster.start('apiserver').then(product.ready));
  await cluster.stop('apiserver');
  await sleep(OUTAGE_SECONDS * 1000);
  const returned = await startApiServer(namespace);
  await until('every successor', () => ended.every(({ handover }) => handover.succession()), WAIT).catch(
    (error: Error) => log(error.message),
  );

  const done = ended.filter(({ handover }) => handover.succession());
  for (const { handover } of done) await handover.finished(WAIT);
  const sinceReturn = (at = NaN): number => (at - returned) / 1000;
  return done.map(({ scenario, way, handover }) => ({
    name: scenario.name,
    sample: {
      ...sampleOf(scenario, way, handover, history),
      gap: sinceReturn(handover.gap().to),
      report: sinceReturn(reportOfEnd(history, handover)?.at),
      backingOff: wasDown(history, handover.leader, returned),
    },
  }));
}

export const outageParts = partsOfFault(OUTAGE, causeOutage);
