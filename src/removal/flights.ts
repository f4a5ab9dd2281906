import type { KnownPod } from '../cluster/cache/pods.ts';
import type { Api } from '../cluster/client/api.ts';
import { LEADERS, pathOf } from '../cluster/client/paths.ts';
import { mayBeAlive } from '../model/container-runs.ts';
import { currentStamp, offeredBy } from '../model/locks/stamp.ts';
import { UNTIL_ANNOTATION } from '../model/names.ts';
import type { Fence, Leader } from '../model/records.ts';
import { parseTime } from '../model/time.ts';
import { listOffers } from './leftovers.ts';
import { Lookout, type PodName } from './lookout.ts';
import { FENCE_OUTLIVES_POD_MS } from '../model/timings.ts';

/** A pod that may still need the fence or the gate. Its name is absent if no record has it any more. */
export interface Flight extends PodName {
  uid: string;
  /** It was not found, but may have been deleted by force. */
  isMissing?: boolean;
}

type State = 'alive' | 'ended' | 'lost' | 'missing' | 'gone';

/**
 * Tells which pods are in flight. A pod is over when the kubelet has reported its end, or when it has not been found
 * for 30 s and offers no lock. So is one on a lost node, if it was never fenced and offers none.
 * One that cannot be looked for stays in flight.
 */
export class Flights {
  readonly #api: Api;
  readonly #namespaces: string[];
  readonly #cached: (uid: string) => KnownPod | undefined;
  readonly #lookout: Lookout;

  constructor(api: Api, namespaces: string[], cached: (uid: string) => KnownPod | undefined) {
    this.#api = api;
    this.#namespaces = namespaces;
    this.#cached = cached;
    this.#lookout = new Lookout(api);
  }

  async among(uids: string[], fence: Fence | undefined): Promise<Flight[]> {
    this.#lookout.forgetAllBut(uids);
    const found: [Flight, State][] = [];
    // One at a time, to leave the connections to handoffs.
    for (const uid of uids) {
      const named = await this.#nameOf(uid, fence).catch(() => undefined);
      const state = named ? await this.#stateOf(uid, named, fence).catch(() => 'alive' as const) : 'alive';
      const isMissing = state === 'missing' || state === 'gone';
      found.push([{ uid, namespace: named?.namespace, name: named?.name, isMissing }, state]);
    }
    const isOverUnlessOffering = (state: State): boolean => state === 'gone' || state === 'lost';
    const mustList = found.some(([, state]) => isOverUnlessOffering(state));
    const offering = mustList ? await this.#offering().catch(() => uids) : [];
    return found
      .filter(([{ uid }, state]) =>
        isOverUnlessOffering(state) ? offering.includes(uid) : state !== 'ended',
      )
      .map(([flight]) => flight);
  }

  async #nameOf(uid: string, fence: Fence | undefined): Promise<PodName> {
    const known = this.#cached(uid)?.pod.metadata ?? fence?.pods?.[uid];
    return known ?? (await this.#api.get<Leader>(pathOf(LEADERS, { name: uid })))?.spec.pod ?? {};
  }

  async #stateOf(uid: string, name: PodName, fence: Fence | undefined): Promise<State> {
    const known = this.#cached(uid);
    const isCurrent = known && (known.goneAt === undefined || !mayBeAlive(known.pod));
    const pod = isCurrent ? known.pod : await this.#lookout.find(uid, name);
    if (typeof pod === 'string') return pod;
    if (!mayBeAlive(pod)) return 'ended';
    const isOverdue =
      Date.now() - (parseTime(pod.metadata.deletionTimestamp) ?? Infinity) >= FENCE_OUTLIVES_POD_MS;
    return isOverdue && !fence?.pods?.[uid] ? 'lost' : 'alive';
  }

  /** After an offer's `until`, the gate no longer guards it. One without a stamp is made up, and must hold nothing up. */
  async #offering(): Promise<string[]> {
    return (await listOffers(this.#api, this.#namespaces))
      .filter((lease) => currentStamp(lease) !== undefined)
      .filter(({ metadata }) => (parseTime(metadata.annotations?.[UNTIL_ANNOTATION]) ?? 0) > Date.now())
      .flatMap((lease) => offeredBy(lease) ?? []);
  }
}
