/** Runs set-ups that share an action, all at once, each with and without our label. */
import { randomBytes } from 'node:crypto';
import {
  api,
  electorImage,
  enforcePolicy,
  History,
  nodeNames,
  path,
  product,
  sleep,
  timeline,
  until,
  type ProductRelease,
  type Write,
} from '../../lab/index.ts';
import { onlyOn } from '../../nodes/placement.ts';
import { gracePolicy, LIMITED } from './manifests.ts';
import { prepare } from './operator.ts';
import { waitOf, type SetUp } from './set-up.ts';
import { Side } from './side.ts';
import { judge, latenessOf, type Failure, type Outcome } from './verdict.ts';

export interface Result {
  setUp: SetUp;
  ours: Outcome;
  control: Outcome;
  failures: Failure[];
  /** What the batch's limits were widened by. */
  lateness: number;
  /** Both sides' timelines. */
  evidence: () => string[];
}

/** The sides have a namespace each, so that nothing that the product does for ours can touch a control. */
interface Half {
  namespace: string;
  history: History;
  sides: Side[];
}

const EVERY = 500;
const CONTROL_LIMIT = 180_000;
/** Counted from the last control, so that a slow machine fails nothing. */
const START_LIMIT = 30_000;
/** The same. It outlasts a grace period, and comes on top of the longest wait. */
const SETTLE_LIMIT = 20_000;
const LEAST_WAIT = 25;
/** A first leader has its stamp one renewal after its Lease was labelled. */
const STAMP_TIME = 4000;

const nameOf = (index: number): string => `app${index}`;

/** Running out of time is for the verdict to judge. */
async function awaitAll(half: Half, timeout: number, holds: (side: Side, writes: Write[]) => boolean) {
  const probe = (): boolean => {
    const writes = half.history.writes();
    return half.sides.filter((side) => !holds(side, writes)).length === 0;
  };
  await until('every side', probe, { timeout, every: EVERY }).catch(() => {});
}

async function openHalf(stack: AsyncDisposableStack, setUps: SetUp[], labelled: boolean): Promise<Half> {
  const namespace = `${labelled ? 'ours' : 'control'}-${randomBytes(3).toString('hex')}`;
  const pods = path('pods', namespace);
  await api.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  const [history, image] = await Promise.all([History.record(namespace), electorImage()]);
  stack.defer(async () => {
    history.stop();
    await until('the pods to be gone', async () => (await api.list(pods)).length === 0, {
      timeout: CONTROL_LIMIT,
      every: EVERY,
    });
  });
  const sides = setUps.map(
    (setUp, index) => new Side(setUp, { name: nameOf(index), image, labelled }, namespace, history),
  );
  return { namespace, history, sides };
}

/** The namespace goes first, so that no pod is replaced. */
async function clear({ namespace }: Half): Promise<void> {
  await api.delete(path('namespaces', '', namespace));
  await api.delete(path('pods', namespace), { gracePeriodSeconds: 1 });
}

async function limitGrace(stack: AsyncDisposableStack, ours: Half, control: Half): Promise<void> {
  const policy = gracePolicy([ours.namespace, control.namespace]);
  await enforcePolicy((undo) => stack.defer(async () => void (await undo())), ours.namespace, policy);
  const metadata = { name: 'probe', namespace: ours.namespace, labels: { [LIMITED]: 'true' } };
  const pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata,
    spec: { containers: [{ name: 'a', image: 'none' }] },
  };
  await until('the policy to refuse a pod', () =>
    api.create(pod, '?dryRun=All').then(
      () => false,
      (error) => error.message.includes('ValidatingAdmissionPolicy'),
    ),
  );
}

/** `report` has each result before the clean-up, which a faulty removal can hold up. */
export async function play(
  setUps: SetUp[],
  report: (result: Result) => void,
  release?: ProductRelease,
): Promise<void> {
  const operation = await prepare(setUps[0]!.action, release);
  await using stack = new AsyncDisposableStack();
  let acted = false;
  stack.defer(async () => void (acted && (await operation.undo())));
  const halves = await Promise.all([openHalf(stack, setUps, true), openHalf(stack, setUps, false)]);
  const [ours, control] = halves;
  stack.defer(async () => void (await Promise.all(halves.map(clear))));
  if (setUps.some(({ limited }) => limited)) await limitGrace(stack, ours, control);
  const pair = (index: number): Side[] => halves.map(({ sides }) => sides[index]!);

  const deployAll = async (state: 'hasLeader' | 'isLed', replicas?: number): Promise<void> => {
    for (const index of setUps.keys()) await Promise.all(pair(index).map((side) => side.deploy(replicas)));
    await awaitAll(control, CONTROL_LIMIT, (side, writes) => side[state](writes));
    await awaitAll(ours, START_LIMIT, (side, writes) => side[state](writes));
  };
  const { node } = operation;
  if (node) {
    await onlyOn([node], () => deployAll('hasLeader', 1));
    await onlyOn(
      nodeNames().filter((other) => other !== node),
      () => deployAll('isLed'),
    );
  } else await deployAll('isLed');
  await Promise.all([sleep(STAMP_TIME), operation.ready]);

  const actionAt = Math.max(0, ...setUps.map(({ headStart }) => headStart));
  acted = true;
  await Promise.all([
    sleep(actionAt * 1000).then(operation.act),
    ...setUps.map(async ({ headStart }, index) => {
      await sleep((actionAt - headStart) * 1000);
      await Promise.all(pair(index).map((side) => side.end()));
    }),
  ]);
  await awaitAll(control, CONTROL_LIMIT, (side, writes) => side.isOver(writes));
  const waitMs = Math.max(LEAST_WAIT, ...setUps.map(waitOf)) * 1000;
  await awaitAll(ours, waitMs + SETTLE_LIMIT, (side, writes) => side.isOver(writes));

  await Promise.all(halves.map(({ history }) => history.catchUp('configmaps')));
  if (halves.some(({ history }) => history.gaps.has('configmaps')))
    throw new Error('Some writes were not recorded');
  // All are read before any is judged, since a side's record stops when it is read.
  const outcomes = setUps.map((_, index) => pair(index).map((side) => side.outcome()) as [Outcome, Outcome]);
  const lateness = Math.max(...setUps.map((setUp, index) => latenessOf(setUp, outcomes[index]![1])));
  const productLogs = await product.logs().catch(() => []);
  let timelines: string[][] | undefined;
  const evidenceOf = (index: number): string[] => {
    timelines ??= halves.map(({ history, namespace }) => {
      const more = productLogs.filter(({ text }) => text.includes(namespace));
      return [namespace, ...timeline(history, [namespace], more)];
    });
    const name = new RegExp(`\\b${nameOf(index)}\\b`);
    return timelines.flatMap(([title, ...lines]) => [
      `--- ${title}`,
      ...lines.filter((line) => name.test(line) && !line.includes('"msg":"alive"')),
    ]);
  };
  for (const [index, setUp] of setUps.entries()) {
    const both = outcomes[index]!;
    const failures = judge(setUp, ...both, lateness);
    report({
      setUp,
      ours: both[0],
      control: both[1],
      failures,
      lateness,
      evidence: () => evidenceOf(index),
    });
  }
}
