/** One ending of a leader, under a stream of work. */
import { inspect } from 'node:util';
import { api, ApiError, path, sleep } from '../lab/index.ts';
import type { Piece } from './audit.ts';
import { workNamespace } from './controller.ts';
import { leasePath, type Copy } from './copy.ts';

export interface Trial {
  asked: Piece[];
  /** What the cluster showed as finished, at the end. */
  finished: string[];
  /** When the test stopped waiting, if the work still stood still then. */
  gaveUp?: number;
}

/** Kubernetes replaces a lost node's pod after about 350 s, and a lease of a minute must expire after that. */
const TIMEOUT_MS = 600_000;

export const intervalOf = ({ controller }: Copy): number => (controller.work.everySeconds ?? 1) * 1000;

/**
 * Asks for one piece after another, until one that was asked for after `ended` is finished, and clears them away.
 * No piece is asked for while another waits, so that a successor has no backlog, unless the controller loses them.
 */
export async function runTrial(copy: Copy, ended?: Promise<unknown>, giveUp?: AbortSignal): Promise<Trial> {
  const { work, missesChanges } = copy.controller;
  const namespace = workNamespace(copy.namespace);
  const prefix = crypto.randomUUID().slice(0, 6);
  const deadline = performance.now() + TIMEOUT_MS;
  const asked: Piece[] = [];
  let askedBeforeEnd = Infinity;
  // A failure is thrown below.
  const noteEnd = (): number => (askedBeforeEnd = asked.length);
  void Promise.resolve(ended).then(noteEnd, noteEnd);

  let refusal: unknown;
  for (;;) {
    const tick = sleep(intervalOf(copy));
    const now = Date.now();
    const finished = await work.finished(namespace);
    const last = asked.at(-1);
    const waiting = last && !finished.includes(last.name);
    if (waiting) last.waiting = now;
    if (waiting ? giveUp?.aborted : asked.length > askedBeforeEnd) {
      await ended;
      await work.clear(namespace);
      return { asked, finished, gaveUp: waiting ? now : undefined };
    }
    if (performance.now() > deadline) throw await standstill(copy, { last, refusal });

    if (waiting) await work.retryFailed?.(namespace);
    // A controller's own webhook may be down with it. The work then stands still from the first try.
    if (waiting && refusal) refusal = await refusalOf(work.ask(namespace, last.name));
    else if (!waiting || missesChanges) {
      const name = `piece-${prefix}-${asked.length}`;
      asked.push({ name, asked: Date.now() });
      refusal = await refusalOf(work.ask(namespace, name));
    }
    await tick;
  }
}

/** The lock and the Events tell a missing leader from one that is stuck. */
async function standstill(copy: Copy, at: object): Promise<Error> {
  const { spec: lock } = await api.get(leasePath(copy));
  const events = await api.list(path('events', workNamespace(copy.namespace)));
  const warnings = events.flatMap(({ type, message }) => (type === 'Warning' ? message : []));
  return new Error(`The work of ${copy.namespace} stands still at ${inspect({ ...at, lock, warnings })}`);
}

/** A piece that exists already was accepted at an earlier try. */
const refusalOf = (request: Promise<unknown>): Promise<unknown> =>
  request.then(
    () => undefined,
    (error: unknown) => (error instanceof ApiError && error.status === 409 ? undefined : error),
  );
