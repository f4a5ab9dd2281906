/**
 * The proof of the fence: a dry run in the pod's name that the policy refuses, on every API server that can be asked.
 * It says nothing of a server that no connection reaches, such as one that is shutting down.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Api } from '../cluster/client/api.ts';
import { isRefusalBy, isUnprovenRefusal, probeFence } from './probe.ts';
import { FENCE_PATH, isTransient, type Parts } from './parts.ts';
import { monotonicNow } from '../cluster/client/clock.ts';

/** The API server usually learns of an entry within a few milliseconds, and a successor is waiting. */
const FIRST_PAUSE_MS = 2;
const LONGEST_PAUSE_MS = 100;
const LONGEST_CALL_MS = 2000;
/** Time for the old leader's writes to land that had passed admission before the pod was fenced. */
const IN_FLIGHT_MS = 50;

type Answer = 'refuses' | 'refuses-unproven' | 'stopped' | 'no-proof';

/** Whether the usual address and each of `servers` refused before the deadline. Never rejects. */
export async function prove(parts: Parts, servers: Api[], uid: string, deadline: number): Promise<boolean> {
  const answers = await Promise.all([parts.api, ...servers].map((api) => ask(parts, api, uid, deadline)));
  if (answers.includes('no-proof')) return false;
  await sleep(IN_FLIGHT_MS);
  if (answers.includes('refuses-unproven')) await markProven(parts, uid);
  return true;
}

async function ask(parts: Parts, server: Api, uid: string, deadline: number): Promise<Answer> {
  const { api, log, installNamespace } = parts;
  if (installNamespace === undefined) return 'no-proof';
  const left = (most: number): number => Math.max(1, Math.ceil(Math.min(most, deadline - monotonicNow())));
  for (let pause = FIRST_PAUSE_MS; monotonicNow() < deadline; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    try {
      await probeFence(server, installNamespace, uid, left(LONGEST_CALL_MS));
    } catch (error) {
      if (isRefusalBy(error)) return 'refuses';
      if (isUnprovenRefusal(error)) return 'refuses-unproven';
      // A server that was killed stays listed for some seconds. It accepts no write, and reads the Fence anew at start.
      if (server !== api && (error as NodeJS.ErrnoException).code === 'ECONNREFUSED') return 'stopped';
      log.warn({ uid, cause: (error as Error).message }, 'could not probe the fence');
      if (!isTransient(error)) return 'no-proof';
    }
    await sleep(left(pause));
  }
  return 'no-proof';
}

/** Turns the policy's 422 into the 403 that the shim waits for. A merge patch could bring back a lifted entry. */
async function markProven({ api, log }: Parts, uid: string): Promise<void> {
  const path = `/pods/${uid.replaceAll('~', '~0').replaceAll('/', '~1')}/proven`;
  const options = { headers: { 'Content-Type': 'application/json-patch+json' }, timeoutMs: LONGEST_CALL_MS };
  try {
    await api.patch(FENCE_PATH, [{ op: 'add', path, value: true }], options);
  } catch (error) {
    log.warn({ uid, cause: (error as Error).message }, 'could not mark an entry of the Fence as proven');
  }
}
