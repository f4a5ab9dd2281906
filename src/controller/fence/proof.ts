import { setTimeout as sleep } from 'node:timers/promises';
import { isRefusalBy, probeFence } from '../../kube/fence-probe.ts';
import { isTransient, type Parts } from './parts.ts';

/** The API server usually learns of an entry within a few milliseconds, and a successor is waiting. */
const FIRST_PAUSE_MS = 2;
const LONGEST_PAUSE_MS = 100;
const LONGEST_CALL_MS = 2000;

/** Whether the fence refused a write in that pod's name before the deadline. Never rejects. */
export async function prove(parts: Parts, uid: string, deadline: number): Promise<boolean> {
  const { api, log, installNamespace } = parts;
  if (installNamespace === undefined) return false;
  const left = (most: number): number => Math.max(1, Math.ceil(Math.min(most, deadline - Date.now())));
  for (let pause = FIRST_PAUSE_MS; Date.now() < deadline; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    try {
      await probeFence(api, installNamespace, uid, left(LONGEST_CALL_MS));
    } catch (error) {
      if (isRefusalBy(error)) return true;
      log.warn({ uid, cause: (error as Error).message }, 'could not probe the fence');
      if (!isTransient(error)) return false;
    }
    await sleep(left(pause));
  }
  return false;
}
