import { setTimeout as sleep } from 'node:timers/promises';
import { entriesToAdd } from './rules/entries.ts';
import type { Finding } from '../model/reasons/index.ts';
import type { Fence, FenceEntry } from '../model/records.ts';
import { isDeleting } from '../model/pods.ts';
import { hasStatus } from '../cluster/client/errors.ts';
import { Batches } from '../removal/batches.ts';
import type { Holds } from '../removal/holds.ts';
import { finalizerOf, holdOf } from '../removal/rules/finalizers.ts';
import { IN_USE } from './idle.ts';
import { FENCE_PATH, isTransient, type Parts } from './parts.ts';
import { monotonicNow } from '../cluster/client/clock.ts';
import { RAISE_LEAST_LEFT_MS } from '../model/timings.ts';

/** One call that hangs must not use up the time of everyone who waits behind it. */
const LONGEST_CALL_MS = 2000;
const FIRST_PAUSE_MS = 25;
const LONGEST_PAUSE_MS = 400;

export interface RaiserParts extends Parts {
  holds: Pick<Holds, 'hold'>;
}

interface Request {
  uid: string;
  entry: FenceEntry;
  deadline: number;
  /** The UID of the Fence when the caller decided. If the Fence is replaced meanwhile, the request fails. */
  fenceUid: string;
}

/** The requests of a batch that failed, each with its reason. */
type Refusals = Map<Request, Finding>;

/**
 * Adds entries to the Fence, one write at a time, each with all the requests that arrived meanwhile. Success means that
 * the entry is stored, not that it is enforced. After a failure the pod may still be fenced, by a late write.
 * An entry is stored together with its pod's finalizer, and only while the Fence's hold is on the policy and the binding.
 */
export class Raiser {
  readonly #parts: RaiserParts;
  readonly #batches = new Batches((requests: Request[]) => this.#write(requests));
  /** What the cache showed at the last write. Even one whose answer was lost may have replaced it. */
  #outdated: Fence | undefined;

  constructor(parts: RaiserParts) {
    this.#parts = parts;
  }

  async raise(uid: string, entry: FenceEntry, deadline: number): Promise<Finding | undefined> {
    const { fence, fenceInPlace } = this.#parts.cache;
    if (!fence || !fenceInPlace) return { reason: 'fence-missing' };
    if (fence.pods?.[uid]) return undefined;

    let timer: NodeJS.Timeout | undefined;
    const tooLate = new Promise<Finding>((resolve) => {
      timer = setTimeout(() => resolve({ reason: 'fence-failed' }), deadline - monotonicNow());
    });
    const request = { uid, entry, deadline, fenceUid: fence.metadata.uid };
    return Promise.race([this.#keepTrying(request), tooLate]).finally(() => clearTimeout(timer));
  }

  async #keepTrying(request: Request): Promise<Finding | undefined> {
    for (let pause = FIRST_PAUSE_MS; monotonicNow() < request.deadline;) {
      try {
        return (await this.#batches.add(request)).get(request);
      } catch (error) {
        if (hasStatus(error, 409)) continue;
        this.#parts.log.warn(
          { uid: request.uid, cause: (error as Error).message },
          'could not write the Fence',
        );
        // An object that is being deleted refuses a new finalizer with 422.
        if (hasStatus(error, 404, 422)) return { reason: 'fence-missing' };
        if (!isTransient(error)) break;
        await sleep(pause);
        pause = Math.min(pause * 2, LONGEST_PAUSE_MS);
      }
    }
    return { reason: 'fence-failed' };
  }

  /** The write fails if the Fence has changed since it was read, and so if its hold has ended. */
  async #write(requests: Request[]): Promise<Refusals> {
    const { api, cache, holds } = this.#parts;
    const cached = cache.fence;
    const isUsable = cached !== undefined && cached !== this.#outdated;
    const fence = isUsable
      ? cached
      : await api.call<Fence>('GET', FENCE_PATH, undefined, inTimeFor(requests));
    await holds.hold(holdOf(fence));

    const { pods, refusals } = planWrite(fence, requests);
    const added = Object.keys(pods).map(finalizerOf);
    if (added.length === 0) return refusals;
    const { resourceVersion, finalizers = [] } = fence.metadata;
    const metadata = { resourceVersion, labels: IN_USE, finalizers: [...new Set([...finalizers, ...added])] };
    this.#outdated = cached;
    await api.patch(FENCE_PATH, { metadata, pods }, inTimeFor(requests));
    return refusals;
  }
}

function planWrite(
  fence: Fence,
  requests: Request[],
): { pods: Record<string, FenceEntry>; refusals: Refusals } {
  const refusals: Refusals = new Map();
  const wanted: Request[] = [];
  for (const request of requests.filter(({ uid }) => !fence.pods?.[uid])) {
    if (request.fenceUid !== fence.metadata.uid || isDeleting(fence))
      refusals.set(request, { reason: 'fence-missing' });
    else if (request.deadline - monotonicNow() < RAISE_LEAST_LEFT_MS)
      refusals.set(request, { reason: 'fence-failed' });
    else wanted.push(request);
  }
  const pods = entriesToAdd(
    fence.pods,
    wanted.map(({ uid, entry }) => [uid, entry]),
  );
  for (const request of wanted) if (!pods[request.uid]) refusals.set(request, { reason: 'fence-full' });
  return { pods, refusals };
}

/** A call ends by the earliest deadline that has not passed. */
function inTimeFor(requests: Request[]): { timeoutMs: number } {
  const left = requests.map(({ deadline }) => deadline - monotonicNow()).filter((ms) => ms > 0);
  return { timeoutMs: Math.ceil(Math.min(LONGEST_CALL_MS, ...left)) };
}
