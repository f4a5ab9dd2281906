/** One node is cut off, with every leader on it. The controls wait six minutes for Kubernetes to replace them. */
import { api, cluster, nodeNames, path, sleep, until, type Json } from '../../../lab/index.ts';
import { beginHandover, electCrowd, partsOfFault, type Samples } from '../handovers/crowd.ts';
import { turns } from '../handovers/election.ts';
import { sampleOf } from '../handovers/sample.ts';
import { LOST_NODE, type Scenario } from '../handovers/scenarios.ts';
import { NODES, placeOn } from '../nodes.ts';
import { openBenchScene, type Part, type Settings } from '../part.ts';
import { notMeasured } from '../report/report.ts';

const NODE = `node-${NODES}`;
/** The pods may run on nodes with this label. At first only one has it. */
const ROOM = 'bench-room';
/** The controller replaces no leader until it has been in touch with the API server for 60 s. */
const CONTACT_MS = 65_000;
const REPLACED = { every: 2000, timeout: 600_000 };
const RETURNED = { every: 1000, timeout: 180_000 };
/** Kubernetes' own 300 s are cut short to try the benchmark. */
const IMPATIENT = {
  key: 'node.kubernetes.io/unreachable',
  effect: 'NoExecute',
  operator: 'Exists',
  tolerationSeconds: 30,
};

const setRoom = (nodes: string[], value: string | null): Promise<Json> =>
  Promise.all(
    nodes.map((node) => api.patch(path('nodes', '', node), { metadata: { labels: { [ROOM]: value } } })),
  );

async function loseNode(scenarios: Scenario[], { quick, log }: Settings): Promise<Samples> {
  const inContact = sleep(CONTACT_MS);
  await using scene = await openBenchScene('node-lost');
  const { history, defer } = scene;
  defer(() => setRoom(nodeNames(), null));
  await setRoom([NODE], 'true');
  const members = await electCrowd(scene, scenarios, (pod) => {
    placeOn(pod, { [ROOM]: 'true' });
    if (quick) pod.spec.tolerations.push(IMPATIENT);
  });
  // The lost node keeps its label, and is not cordoned. To keep a replacement off it is the product's task.
  await setRoom(nodeNames(), 'true');
  await inContact;

  log(`cutting off ${NODE}, with ${members.length} leaders`);
  const ended = members.map((member) => ({ ...member, handover: beginHandover(history, member.elector) }));
  defer(() => cluster.reconnect(NODE));
  await cluster.cut(NODE);
  await until('every successor', () => ended.every(({ handover }) => handover.succession()), REPLACED).catch(
    (error: Error) => log(error.message),
  );

  // The node's kernel may still have old writes to send, so two writers can be ruled out only after its return.
  await turns.take({ quietMs: 3000, urgency: Infinity });
  await cluster.reconnect(NODE);
  const done = ended.filter(({ handover }) => handover.succession());
  await until('the old pods to be gone', () => done.every(({ handover }) => handover.removal()), RETURNED);
  for (const { handover } of done) await handover.finished(RETURNED);
  return done.map(({ scenario, way, handover }) => ({
    name: scenario.name,
    sample: sampleOf(scenario, way, handover, history),
  }));
}

const UNMEASURED = { newLeader: () => NaN, release: () => NaN, gap: () => NaN };

export const lostNodeParts = partsOfFault(LOST_NODE, loseNode).map(({ name, run }, i): Part => ({
  name,
  async run(settings) {
    if (nodeNames().length >= NODES) return run(settings);
    const table = [['Not measured'], [`The lab was started without NODES=${NODES}.`]];
    return { table, verdicts: LOST_NODE[i]?.targets?.(UNMEASURED).map(notMeasured) ?? [] };
  },
}));
