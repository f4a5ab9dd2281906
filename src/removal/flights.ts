import type { KnownPod } from '../cluster/cache/pods.ts';
import type { Api } from '../cluster/client/api.ts';
import { monotonicNow } from '../cluster/client/clock.ts';
import { LEADERS, pathOf, PODS } from '../cluster/client/paths.ts';
import { mayBeAlive } from '../model/container-runs.ts';
import type { Pod } from '../model/kubernetes.ts';
import { currentStamp, offeredBy } from '../model/locks/stamp.ts';
import { UNTIL_ANNOTATION } from '../model/names.ts';
import type { Fence, Leader } from '../model/records.ts';
import { parseTime } from '../model/time.ts';
import { listOffers } from './leftovers.ts';

/** A pod that was deleted by force may still run, and the API server honours its token for 10 s more. */
const UNSEEN_MS = 30_000;

/** A pod that may still need the fence or the gate. Its name is absent if no record has it any more. */
export interface Flight {
  uid: string;
  namespace?: string;
  name?: string;
  /** It was not found, but may have been deleted by force. */
  isMissing?: boolean;
}

/**
 * Tells which pods are in flight. A pod is over when the kubelet has reported its end, or when it has not been found
 * for 30 s and offers no lock. So is one on a lost node, if it was never fenced and offers none.
 * One that cannot be looked for stays in flight.
 */
export class Flights {
  readonly #api: Api;
  readonly #namespaces: string[];
  readonly #cached: (uid: string) => KnownPod | undefined;
  readonly #unseenSince = new Map<string, number>();

  constructor(api: Api, namespaces: string[], cached: (uid: string) => KnownPod | undefined) {
    this.#api = api;
    this.#namespaces = namespaces;
    this.#cached = cached;
  }

  async among(uids: string[], fence: Fence | undefined): Promise<Flight[]> {
    for (const uid of this.#unseenSince.keys()) if (!uids.includes(uid)) this.#unseenSince.delete(uid);
    const flights: Flight[] = [];
    // One at a time, to leave the connections to handoffs.
    for (const uid of uids) {
      const flight: Flight = { uid };
      if (!(await this.#isOver(flight, fence).catch(() => false))) flights.push(flight);
    }
    return flights;
  }

  /** It fills in the flight's name. */
  async #isOver(flight: Flight, fence: Fence | undefined): Promise<boolean> {
    const { uid } = flight;
    const known = this.#cached(uid);
    const { namespace, name } = known?.pod.metadata ?? (await this.#nameOf(uid, fence));
    Object.assign(flight, { namespace, name });
    // A pod also leaves the cache when it loses its label.
    const isCurrent = known && (known.goneAt === undefined || !mayBeAlive(known.pod));
    const pod = isCurrent ? known.pod : name && (await this.#api.get<Pod>(pathOf(PODS, { namespace, name })));
    if (pod && pod.metadata.uid === uid) {
      this.#unseenSince.delete(uid);
      return !mayBeAlive(pod) || this.#isLostAndHarmless(pod, fence);
    }
    flight.isMissing = true;
    const since = this.#unseenSince.get(uid) ?? monotonicNow();
    this.#unseenSince.set(uid, since);
    return monotonicNow() - since >= UNSEEN_MS && !(await this.#offers(uid));
  }

  async #isLostAndHarmless({ metadata }: Pod, fence: Fence | undefined): Promise<boolean> {
    const isOverdue = Date.now() - (parseTime(metadata.deletionTimestamp) ?? Infinity) >= UNSEEN_MS;
    return isOverdue && !fence?.pods?.[metadata.uid] && !(await this.#offers(metadata.uid));
  }

  async #nameOf(uid: string, fence: Fence | undefined): Promise<Omit<Flight, 'uid'>> {
    const entry = fence?.pods?.[uid];
    return entry ?? (await this.#api.get<Leader>(pathOf(LEADERS, { name: uid })))?.spec.pod ?? {};
  }

  /** After an offer's `until`, the gate no longer guards it. One without a stamp is made up, and must hold nothing up. */
  async #offers(uid: string): Promise<boolean> {
    return (await listOffers(this.#api, this.#namespaces)).some(
      (lease) =>
        offeredBy(lease) === uid &&
        currentStamp(lease) !== undefined &&
        (parseTime(lease.metadata.annotations?.[UNTIL_ANNOTATION]) ?? 0) > Date.now(),
    );
  }
}
