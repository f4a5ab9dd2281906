/** One ending of a leader, under a stream of work. */
import {
  api,
  ApiError,
  deletePod,
  evictPod,
  kubectl,
  podPath,
  signalContainer,
  sleep,
  until,
  type Json,
} from '../lab/index.ts';
import type { Piece } from './audit.ts';
import { leaderOf, PATIENT, type Controller, type Work } from './controller.ts';

export const ENDINGS = {
  rollout: (_leader, { namespace, deployment }) =>
    kubectl(['rollout', 'restart', `deployment/${deployment}`, '--namespace', namespace]),
  delete: (leader) => deletePod(leader),
  eviction: (leader) => evictPod(leader),
  crash: (leader) => signalContainer(leader, 'KILL'),
} satisfies Record<string, (leader: Json, controller: Controller) => Promise<unknown>>;

export type Ending = keyof typeof ENDINGS;

export interface Trial {
  ending: Ending;
  asked: Piece[];
  /** What the cluster showed as finished, once the work had caught up. */
  finished: string[];
}

const POLLING = { ...PATIENT, every: 1000 };

const intervalOf = ({ everySeconds = 1 }: Work): number => everySeconds * 1000;

export const workNamespace = ({ name }: Controller): string => `work-${name}`;

/** Asks for one piece after another, until it is disposed of. */
function streamOfWork(controller: Controller): { asked: Piece[] } & AsyncDisposable {
  const prefix = crypto.randomUUID().slice(0, 6);
  const asked: Piece[] = [];
  const requests: Promise<unknown>[] = [];
  // A controller's own webhook may be down with it. The work then stands still from the first try.
  const ask = (name: string): Promise<boolean> =>
    controller.work.ask(workNamespace(controller), name).then(
      () => true,
      (error: unknown) => {
        if (error instanceof ApiError && error.status === 409) return true;
        throw error;
      },
    );
  const timer = setInterval(() => {
    const name = `piece-${prefix}-${asked.length}`;
    asked.push({ name, asked: Date.now() });
    const request = until(`the request for ${name}`, () => ask(name), POLLING);
    // A failure is thrown at the disposal.
    request.catch(() => {});
    requests.push(request);
  }, intervalOf(controller.work));
  return {
    asked,
    async [Symbol.asyncDispose]() {
      clearInterval(timer);
      await Promise.all(requests);
    },
  };
}

async function hasEnded(leader: Json): Promise<boolean> {
  const restarts = (pod: Json): number => pod.status.containerStatuses[0].restartCount;
  const now = await api.find(podPath(leader));
  return !now || restarts(now) > restarts(leader);
}

export async function runTrial(controller: Controller, ending: Ending): Promise<Trial> {
  const { work } = controller;
  const namespace = workNamespace(controller);
  const leader = await leaderOf(controller);
  let asked: Piece[];
  {
    await using stream = streamOfWork(controller);
    const progress = async (pieces: number): Promise<void> => {
      const count = async (): Promise<number> => (await work.finished(namespace)).length;
      const goal = (await count()) + pieces;
      await until(`${controller.name} to finish some work`, async () => (await count()) >= goal, POLLING);
    };

    // What comes before this may have been asked for during the leader's own start.
    await progress(1);
    const first = stream.asked.length;
    await progress(2);
    // Otherwise every ending would come at the same point between two pieces.
    await sleep(Math.random() * intervalOf(work));
    await ENDINGS[ending](leader, controller);
    await until(`the leader of ${controller.name} to end`, () => hasEnded(leader), POLLING);
    await progress(3);
    asked = stream.asked.slice(first);
  }

  const awaited = controller.missesChanges ? asked.slice(-1) : asked;
  const caughtUp = async (): Promise<boolean> => {
    const finished = await work.finished(namespace);
    return awaited.every(({ name }) => finished.includes(name));
  };
  // What is still missing then is reported as lost.
  await until('the work to catch up', caughtUp, { ...POLLING, timeout: 120_000 }).catch(() => {});
  const finished = await work.finished(namespace);
  await work.clear(namespace);
  return { ending, asked, finished };
}
