/** The ways in which the copies' leaders end. Each begins with new pods, and leaves none. */
import assert from 'node:assert/strict';
import {
  api,
  cluster,
  deletePod,
  evictPod,
  kubectl,
  nodeNames,
  partOf,
  podPath,
  product,
  signalContainer,
  sleep,
  until,
  type Json,
} from '../lab/index.ts';
import { healthy, nodeOf, onlyOn, placeReplicas } from '../nodes/placement.ts';
import { Turns } from '../tools/bench/handovers/turns.ts';
import { checkStatus } from './advice.ts';
import { PATIENT, rolledOut } from './controller.ts';
import { leaderOf, leasePath, scaleUp, start, stop, type Copy } from './copy.ts';
import type { Ending } from './results.ts';
import { intervalOf, runTrial, type Trial } from './trial.ts';

export const LOST_NODE = 'node-3';
/** Longer than a retry period and a renew deadline of cert-manager's, so that every leader gives up. */
export const OUTAGE_SECONDS = 55;
/** How long the test waits for the copies with no label, once all others have left a lost node. */
const HEAD_START_MS = 15_000;
/** The product replaces no leader until it has been in contact with the API server for a minute. */
const CONTACT_MS = 60_000;
/** About what the start of one controller costs in CPU time. */
const QUIET_MS = 2000;

/** They stay clear of the lost node, and of the cordons that put other copies there. */
const ASIDE = {
  nodeSelector: { 'kubernetes.io/hostname': 'node-2' },
  tolerations: [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists' }],
};

/** A copy, and what has happened to it. */
export interface Subject extends Copy {
  trials: (Trial & { ending: Ending })[];
  leaseSeconds?: number;
  wrongStatus?: unknown;
  /** It takes no further part after this, and the others go on. */
  failure?: unknown;
}

async function each(subjects: Subject[], step: (subject: Subject) => Promise<unknown>): Promise<void> {
  const attempt = (subject: Subject): Promise<unknown> =>
    step(subject).catch((error: unknown) => {
      subject.failure = error;
      console.error(`${subject.namespace} failed:`, error);
    });
  await Promise.all(subjects.filter(({ failure }) => !failure).map(attempt));
}

/** Gives the leader once it has done a piece of work, so that no trial counts its start. */
async function working(subject: Subject): Promise<Json> {
  const leader = await leaderOf(subject);
  subject.leaseSeconds = (await api.get(leasePath(subject))).spec.leaseDurationSeconds;
  await runTrial(subject);
  return leader;
}

async function measure(subject: Subject, ending: Ending, ended?: Promise<unknown>, giveUp?: AbortSignal) {
  subject.trials.push({ ending, ...(await runTrial(subject, ended, giveUp)) });
}

async function endOf(pod: Json): Promise<void> {
  const restarts = ({ status }: Json): number => status.containerStatuses[0].restartCount;
  const hasEnded = async (): Promise<boolean> => {
    const now = await api.find(podPath(pod));
    return !now || restarts(now) > restarts(pod);
  };
  await until(`${pod.metadata.name} to end`, hasEnded, PATIENT);
}

/** A rollout follows each crash, so that no pod crashes twice and meets the kubelet's back-off. */
const POD_ENDINGS: [Ending, (leader: Json, copy: Copy) => Promise<unknown>][] = [
  [
    'rollout',
    async (_leader, copy) => {
      const pods = await rolledOut(copy);
      await kubectl(['rollout', 'restart', `deployment/${copy.deployment}`, '--namespace', copy.namespace]);
      await Promise.all(pods.map(endOf));
    },
  ],
  ['delete', (leader) => deletePod(leader)],
  ['eviction', (leader) => evictPod(leader)],
  ['crash', (leader) => signalContainer(leader, 'KILL')],
];

/** The copies take turns. With a full CPU the kubelet reports an exit so late that its node seems to have been cut off. */
export async function endPods(subjects: Subject[], rounds: number): Promise<void> {
  const turns = new Turns();
  await each(subjects, (subject) => start(subject, { pod: ASIDE }).then(() => working(subject)));
  const check = await checkStatus();
  await each(subjects, (subject) => check(subject).catch((error: unknown) => (subject.wrongStatus = error)));
  await each(subjects, async (subject) => {
    for (let round = 0; round < rounds; round++) {
      for (const [ending, end] of POD_ENDINGS) {
        const leader = await leaderOf(subject);
        // The copies with no label take longest.
        await turns.take({ quietMs: QUIET_MS, urgency: Number(subject.mode === 'none') });
        // Otherwise every ending would come at the same point between two pieces.
        const ended = sleep((1 + Math.random()) * intervalOf(subject))
          .then(() => end(leader, subject))
          .then(() => endOf(leader));
        await measure(subject, ending, ended);
      }
    }
    await stop(subject);
  });
}

/** No work can be asked for while the API server is away, so this counts from its return. */
export async function stopApiServer(subjects: Subject[]): Promise<void> {
  await each(subjects, (subject) => start(subject).then(() => working(subject)));
  await cluster.stop('apiserver');
  await sleep(OUTAGE_SECONDS * 1000);
  await cluster.start('apiserver');
  await each(subjects, (subject) => measure(subject, 'outage'));
  await each(subjects, stop);
  await product.ready();
}

let inContact: Promise<unknown> | undefined;

/** Call this before a node is lost, and after no outage. */
export async function moveProductAside(): Promise<void> {
  await placeReplicas('node-1', 'node-2');
  inContact = sleep(CONTACT_MS);
}

/** Puts every leader on the node that is to be lost, and every standby elsewhere. */
async function strand(subjects: Subject[]): Promise<void> {
  await onlyOn([LOST_NODE], () =>
    each(subjects, (subject) => start(subject, { replicas: 1 }).then(() => leaderOf(subject))),
  );
  const others = nodeNames().filter((node) => node !== LOST_NODE);
  await onlyOn(others, () =>
    each(subjects, async (subject) => {
      await scaleUp(subject);
      assert.equal(nodeOf(await working(subject)), LOST_NODE);
    }),
  );
}

/**
 * With `meanwhile`, it waits for every copy, and runs that once the labelled ones work again.
 * Otherwise it soon gives up on those with no label.
 */
export async function loseNode(subjects: Subject[], meanwhile?: () => void): Promise<void> {
  await Promise.all([strand(subjects), inContact]);
  const giveUp = new AbortController();
  const cut = sleep(2000).then(() => cluster.cut(LOST_NODE));
  const trials = (labelled: boolean): Promise<void> =>
    each(
      subjects.filter(({ mode }) => (mode !== 'none') === labelled),
      (subject) => measure(subject, 'lost node', cut, giveUp.signal),
    );
  try {
    const controls = trials(false);
    await trials(true);
    if (meanwhile) meanwhile();
    else await sleep(HEAD_START_MS).then(() => giveUp.abort());
    await controls;
  } finally {
    await cluster.reconnect(LOST_NODE);
  }
  // It would take a while to give up its dead connection.
  await cluster.restart(partOf(LOST_NODE, 'kubelet'));
  await Promise.all([healthy(LOST_NODE), each(subjects, stop)]);
}
