/** Puts the `watched` label on the Leases that enrolled pods may hold, and takes it off again. */
import { groupBy } from '../model/group-by.ts';
import {
  canBeStamped,
  isNamedAfter,
  mayHoldUnnamed,
  pointsTo,
  wantsStamps,
  watchPatch,
} from './rules/watching.ts';
import { type Lock } from '../model/locks/lock.ts';
import type { Pod } from '../model/kubernetes.ts';
import { serviceAccountOf, workloadOf } from '../model/pods.ts';
import { unless } from '../cluster/client/errors.ts';
import { LEASES, pathOf, PODS } from '../cluster/client/paths.ts';
import type { KnownPod } from '../cluster/cache/pods.ts';
import type { ClusterCache } from '../cluster/cache/cluster.ts';
import type { Api } from '../cluster/client/api.ts';
import { callsWebhookIn, type Config } from '../model/config/schema.ts';
import type { Answers } from './answers.ts';
import { monotonicNow } from '../cluster/client/clock.ts';

/** Longer than a rollout, in which a Lease may be free for a while, so that the next leader has a stamp at once. */
const UNWANTED_MS = 5 * 60_000;

/** Each renewal of an unlabelled Lease needs its namespace's pods, so that list is reused for this long. */
const SURVEY_MS = 1000;

interface Parts {
  api: Api;
  config: Config;
  cache: ClusterCache;
  answers: Pick<Answers, 'mayWrite'>;
}

export class Labeller {
  readonly #parts: Parts;
  /** By Lease UID: since when no pod has wanted its label. */
  readonly #unwanted = new Map<string, number>();
  /** By Lease UID: a holder string that was found to name a pod, or to name none. */
  readonly #holders = new Map<string, { holder: string; namesPod: boolean }>();
  /** By Lease UID: the pods that a stamp has shown not to be behind this holder string. It outlasts the label. */
  readonly #ruledOut = new Map<string, { holder: string; pods: Set<string> }>();
  readonly #seekers = new Map<string, Pod[]>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Whether to label now. The label costs the elector a 409, which it can best afford just after a renewal. */
  mayLabel(before: Lock | undefined, after: Lock | undefined): boolean {
    if (!after)
      for (const memory of [this.#unwanted, this.#holders, this.#ruledOut]) memory.delete(before?.uid ?? '');
    if (!after || after.watched || after.renewedAt === before?.renewedAt) return false;
    // A first list shows every Lease as new, the long dead ones too.
    const isLive =
      before !== undefined || Date.now() - (after.renewedAt ?? 0) < (after.durationSeconds ?? 0) * 1000;
    return isLive && this.#canLabel(after) && this.#pointing(after).length + this.#seeking(after).length > 0;
  }

  async reconcile(key: string): Promise<undefined> {
    const { api, cache, config } = this.#parts;
    const lease = cache.locks.lease(key);
    if (!lease) return;
    const wanted = await this.#isWanted(lease);
    if (wanted || !lease.watched) this.#unwanted.delete(lease.uid);
    else if (!this.#unwanted.has(lease.uid)) this.#unwanted.set(lease.uid, monotonicNow());

    const isDue =
      !config.preStop.enabled || monotonicNow() - (this.#unwanted.get(lease.uid) ?? 0) >= UNWANTED_MS;
    if (wanted === lease.watched || (!wanted && (!isDue || lease.offer === 'open'))) return;
    // After a conflict, the write that caused it brings another round.
    await unless([404, 409], api.patch(pathOf(LEASES, lease), watchPatch(lease, wanted)));
  }

  #canLabel(lease: Lock): boolean {
    return callsWebhookIn(this.#parts.config, lease.namespace) && lease.holder !== '' && canBeStamped(lease);
  }

  async #isWanted(lease: Lock): Promise<boolean> {
    if (!this.#canLabel(lease)) return false;
    if (await this.#anyMayWrite(this.#pointing(lease), lease)) return true;
    const isRenewed = monotonicNow() - (lease.renewals?.seenAt ?? 0) < (lease.durationSeconds ?? 0) * 1000;
    const seekers = isRenewed ? this.#notRuledOut(this.#seeking(lease), lease) : [];
    if (seekers.length === 0 || this.#known(lease) === true) return false;
    return (await this.#anyMayWrite(seekers, lease)) && !(await this.#namesPod(lease));
  }

  /**
   * Remembers the pods that a stamp ruled out. Otherwise another pod's Lease would be unlabelled and labelled forever.
   */
  #notRuledOut(seekers: Pod[], { uid, holder, stamp }: Lock): Pod[] {
    if (stamp?.type === 'pod') {
      const others = seekers.map(({ metadata }) => metadata.uid).filter((each) => each !== stamp.writer);
      this.#ruledOut.set(uid, { holder, pods: new Set(others) });
      return [];
    }
    const known = this.#ruledOut.get(uid);
    if (known?.holder !== holder) return seekers;
    return seekers.filter(({ metadata }) => !known.pods.has(metadata.uid));
  }

  async #anyMayWrite(pods: Pod[], lease: Lock): Promise<boolean> {
    const accounts = groupBy(pods, (pod) => [`${pod.metadata.namespace}/${serviceAccountOf(pod) ?? ''}`]);
    for (const [pod] of accounts.values()) {
      if (await this.#parts.answers.mayWrite(pod, lease, 'cached')) return true;
    }
    return false;
  }

  #pointing(lease: Lock): Pod[] {
    const { pods } = this.#parts.cache;
    return [...pods.pointedToBy(lease), ...pods.withLocksIn(lease.namespace)]
      .filter((known) => isPresent(known) && pointsTo(known, lease))
      .map(({ pod }) => pod);
  }

  /** The pods that may be behind a holder string that names no pod. */
  #seeking({ namespace, holder }: Lock): Pod[] {
    const { pods, locks } = this.#parts.cache;
    if (pods.namesakes(holder).length > 0) return [];
    let seekers = this.#seekers.get(namespace);
    if (!seekers) {
      const present = pods.inNamespace(namespace).filter(isPresent);
      const holdsByName = ({ pod }: KnownPod): boolean =>
        locks.pointingTo(pod).some((election) => election.some((lock) => isNamedAfter(lock, pod)));
      seekers = [...groupBy(present, ({ pod }) => [JSON.stringify(workloadOf(pod))]).values()].flatMap(
        (all) => {
          const holds = all.some(holdsByName);
          return all.filter((known) => mayHoldUnnamed(known, holds)).map(({ pod }) => pod);
        },
      );
      if (present.length === 0) return seekers;
      this.#seekers.set(namespace, seekers);
      setTimeout(() => this.#seekers.delete(namespace), SURVEY_MS).unref();
    }
    return seekers;
  }

  #known({ uid, holder }: Lock): boolean | undefined {
    const known = this.#holders.get(uid);
    return known?.holder === holder ? known.namesPod : undefined;
  }

  /** Whether a pod beside the Lease, enrolled or not, has the holder's name. It is asked once for each holder. */
  async #namesPod(lease: Lock): Promise<boolean> {
    let namesPod = this.#known(lease);
    if (namesPod !== undefined) return namesPod;
    namesPod = false;
    const path = pathOf(PODS, { namespace: lease.namespace });
    for await (const { items } of this.#parts.api.pages<Pod>(path)) {
      namesPod = (items ?? []).some((pod) => isNamedAfter(lease, pod));
      if (namesPod) break;
    }
    this.#holders.set(lease.uid, { holder: lease.holder, namesPod });
    return namesPod;
  }
}

function isPresent(known: KnownPod): boolean {
  return known.goneAt === undefined && wantsStamps(known);
}
