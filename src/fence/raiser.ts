import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { entriesToAdd } from './rules/entries.ts';
import type { Finding } from '../model/reasons/index.ts';
import type { Fence, FenceEntry } from '../model/records.ts';
import { isDeleting } from '../model/pods.ts';
import { hasStatus } from '../cluster/client/errors.ts';
import type { Holds } from '../removal/holds.ts';
import { finalizerOf } from '../removal/rules/finalizers.ts';
import { FENCE_PATH, isTransient, type Parts } from './parts.ts';
import { monotonicNow } from '../cluster/client/clock.ts';

/** A write that starts any later might land after its caller gave up, and stop a leader whose lock is still held. */
const LEAST_LEFT_MS = 200;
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
  resolve: (finding?: Finding) => void;
}

/**
 * Adds entries to the Fence, one write at a time, each with all the requests that arrived meanwhile. Success means that
 * the entry is stored, not that it is enforced. After a failure the pod may still be fenced, by a late write.
 * No entry is stored before its pod's finalizer is on the policy, the binding and the Fence.
 */
export class Raiser {
  readonly #parts: RaiserParts;
  readonly #requests = new Set<Request>();
  #busy = false;

  constructor(parts: RaiserParts) {
    this.#parts = parts;
  }

  async raise(uid: string, entry: FenceEntry, deadline: number): Promise<Finding | undefined> {
    const { fence, fenceInPlace } = this.#parts.cache;
    if (!fence || !fenceInPlace) return { reason: 'fence-missing' };
    if (fence.pods?.[uid]) return undefined;

    let timer: NodeJS.Timeout | undefined;
    const finding = await new Promise<Finding | undefined>((resolve) => {
      const request = { uid, entry, deadline, fenceUid: fence.metadata.uid, resolve };
      this.#requests.add(request);
      timer = setTimeout(() => this.#settle(request, { reason: 'fence-failed' }), deadline - monotonicNow());
      if (!this.#busy) void this.#drain();
    });
    clearTimeout(timer);
    return finding;
  }

  async #drain(): Promise<void> {
    this.#busy = true;
    await nextTurn();
    let fence = this.#parts.cache.fence;
    for (let pause = FIRST_PAUSE_MS; this.#requests.size > 0;) {
      try {
        fence = fence ? await this.#write(fence) : await this.#read();
      } catch (error) {
        // A write whose answer was lost may have landed, so the next round reads first.
        fence = undefined;
        if (!this.#shouldPauseAfter(error)) continue;
        await sleep(pause * (0.5 + Math.random() / 2));
        pause = Math.min(pause * 2, LONGEST_PAUSE_MS);
      }
    }
    this.#busy = false;
  }

  #read(): Promise<Fence> {
    return this.#parts.api.call('GET', FENCE_PATH, undefined, { timeoutMs: this.#timeout() });
  }

  /** Answers the requests that need no write, and writes the rest. The write fails if the Fence has changed since. */
  async #write(fence: Fence): Promise<Fence> {
    const { uid, resourceVersion } = fence.metadata;
    const held = [...this.#requests];
    await Promise.all(held.map((request) => this.#parts.holds.hold(request.uid)));
    const open = (): Request[] => held.filter((request) => this.#requests.has(request));
    for (const request of open()) {
      if (fence.pods?.[request.uid]) this.#settle(request);
      else if (request.fenceUid !== uid || isDeleting(fence))
        this.#settle(request, { reason: 'fence-missing' });
      else if (request.deadline - monotonicNow() < LEAST_LEFT_MS)
        this.#settle(request, { reason: 'fence-failed' });
    }
    const wanted = open().map(({ uid, entry }): [string, FenceEntry] => [uid, entry]);
    const pods = entriesToAdd(fence.pods, wanted);
    for (const request of open()) if (!pods[request.uid]) this.#settle(request, { reason: 'fence-full' });
    if (open().length === 0) return fence;

    const finalizers = new Set([...(fence.metadata.finalizers ?? []), ...Object.keys(pods).map(finalizerOf)]);
    const patch = { metadata: { resourceVersion, finalizers: [...finalizers] }, pods };
    const written = await this.#parts.api.patch<Fence>(FENCE_PATH, patch, { timeoutMs: this.#timeout() });
    for (const request of this.#requests) if (pods[request.uid]) this.#settle(request);
    return written;
  }

  /** Fails every request if another try cannot help. */
  #shouldPauseAfter(error: unknown): boolean {
    if (hasStatus(error, 409)) return false;
    this.#parts.log.warn({ cause: (error as Error).message }, 'could not write the Fence');
    if (isTransient(error)) return true;
    // An object that is being deleted refuses a new finalizer with 422.
    const reason = hasStatus(error, 404, 422) ? 'fence-missing' : 'fence-failed';
    for (const request of this.#requests) this.#settle(request, { reason });
    return false;
  }

  #timeout(): number {
    const left = [...this.#requests].map(({ deadline }) => deadline - monotonicNow());
    return Math.max(1, Math.ceil(Math.min(LONGEST_CALL_MS, ...left)));
  }

  #settle(request: Request, finding?: Finding): void {
    this.#requests.delete(request);
    request.resolve(finding);
  }
}
