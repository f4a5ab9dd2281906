/** Says when nobody leads: an enrolled lock is free or has expired, its workload is meant to run, and no pod takes it. */
import { isDeepStrictEqual } from 'node:util';
import type { Registry } from 'prom-client';
import type { Reporter } from './reporter.ts';
import { type HandoverHistory, type Workload, workloadFor, workloadKey } from './rules/record.ts';
import { isRunning, shouldLead, stallsAt, type Vacancy } from './rules/vacancy.ts';
import { registerLeaderless } from './workloads.ts';
import type { ClusterCache } from '../cluster/cache/cluster.ts';
import type { KnownPod } from '../cluster/cache/pods.ts';
import type { Api } from '../cluster/client/api.ts';
import { monotonicNow } from '../cluster/client/clock.ts';
import { unless } from '../cluster/client/errors.ts';
import { DEPLOYMENTS, pathOf } from '../cluster/client/paths.ts';
import { type Scalable, wantsPods } from '../handover/rules/successor.ts';
import type { Holders } from '../holder/holders.ts';
import type { Claim } from '../holder/rules/claim.ts';
import { groupBy } from '../model/group-by.ts';
import type { Pod } from '../model/kubernetes.ts';
import { type Election, type Lock, lockKey } from '../model/locks/lock.ts';
import { isMereRenewal, isVacant } from '../model/locks/renewals.ts';
import { isMirror } from '../model/pods.ts';

/** How long the answer holds that a Deployment with no pods wants some. */
const ASK_AGAIN_MS = 30_000;

interface Parts {
  api: Api;
  cache: ClusterCache;
  holders: Pick<Holders, 'presume'>;
  reporter: Reporter;
}

interface EnrolledLock {
  workload: Workload;
  /** That of its last holder. Absent if the lock is known only from the workload's history. */
  claim?: Claim;
  /** The keys of all locks that this holder had. They share the set. */
  together: Set<string>;
  vacancy?: Waiting;
  /** Whether a pod should take it. Unlike the vacancy, this outlasts an outage. */
  awaited?: boolean;
}

interface Waiting extends Vacancy {
  hasPods: boolean;
  stalled?: boolean;
  /** When a Deployment with no pods was last read, and whether it wants some. */
  askedAt?: number;
  wanted?: boolean;
}

export class Stalls {
  readonly #parts: Parts;
  /** By lock key, for as long as the lock exists and nobody but an enrolled pod takes it. */
  readonly #locks = new Map<string, EnrolledLock>();
  #checkedAt = -Infinity;

  constructor(parts: Parts, registry: Registry) {
    this.#parts = parts;
    registerLeaderless(registry, () =>
      [...this.#locks.values()].flatMap(({ workload, vacancy }) => (vacancy?.stalled ? workload : [])),
    );
  }

  onLock(before: Lock | undefined, after: Lock | undefined): void {
    const lock = after ?? before;
    if (!lock) return;
    const key = lockKey(lock);
    if (!after) this.#locks.delete(key);
    else if (after.holder !== '') this.#onHeld(key, before, after);
    else if (before?.holder) this.#note(key, [before]);
  }

  #onHeld(key: string, before: Lock | undefined, after: Lock): void {
    if (before?.holder === after.holder && before.renewedAt === after.renewedAt) return;
    const known = this.#locks.get(key);
    if (known) known.vacancy = undefined;
    // A pod that has lost its label leaves the cache, and renews on.
    const isAsKnown = !known || (known.claim && this.#parts.cache.pods.get(known.claim.pod.metadata.uid));
    if (before && isMereRenewal(before, after) && isAsKnown) return;
    if (!this.#note(key)) this.#locks.delete(key);
  }

  /** Finds the locks of pods that were enrolled, or that showed, only after they had acquired. */
  resync(): void {
    const { pods, locks } = this.#parts.cache;
    for (const { pod } of pods.all())
      for (const key of locks.keysPointingTo(pod)) if (!this.#locks.get(key)?.claim) this.#note(key);
  }

  /** A lock that was freed before this replica started, or whose holder is gone, points to no pod. */
  recall({ workload, endings }: HandoverHistory): void {
    for (const { lock } of endings) {
      const key = lock.replace(/^\w+:/, '');
      if (!this.#locks.has(key) && this.#parts.cache.locks.election(key).length > 0)
        this.#locks.set(key, { workload, together: new Set() });
    }
  }

  /** Every wait starts again after a break in contact, since the cache was old, or nobody could renew. */
  check(): void {
    const { locks, readable, contactSince = Infinity } = this.#parts.cache;
    const unbroken = contactSince < this.#checkedAt;
    this.#checkedAt = monotonicNow();
    let byWorkload: Map<string, KnownPod[]> | undefined;
    for (const [key, known] of this.#locks) {
      const election = locks.election(key);
      if (!unbroken || !isVacant(election, monotonicNow()) || !readable.has(known.workload.namespace)) {
        known.vacancy = undefined;
        continue;
      }
      const pods = candidatesOf(known, (byWorkload ??= this.#byWorkload()));
      const movedOn = this.#hasMovedOn(known, pods);
      if (movedOn) known.vacancy = undefined;
      else this.#checkVacant(known, election, pods);
      known.awaited = !movedOn && (pods.length > 0 || known.vacancy?.wanted);
    }
  }

  /** Whether a pod of the workload should take the lock, as of the last check. */
  isAwaited(lock: Lock): boolean {
    return this.#locks.get(lockKey(lock))?.awaited === true;
  }

  /** Whether the lock has an owner. */
  #note(key: string, election = this.#parts.cache.locks.election(key)): boolean {
    const { cache, holders } = this.#parts;
    const ownership = holders.presume(election);
    if (ownership.type !== 'owned') return false;
    const { claim } = ownership;
    const sibling = [key, ...cache.locks.keysPointingTo(claim.pod)]
      .map((each) => this.#locks.get(each))
      .find((known) => known?.claim?.pod.metadata.uid === claim.pod.metadata.uid);
    const together = (sibling?.together ?? new Set<string>()).add(key);
    this.#locks.set(key, { workload: workloadFor(claim.pod), claim, together });
    return true;
  }

  #byWorkload(): Map<string, KnownPod[]> {
    return groupBy(this.#parts.cache.pods.all().filter(shouldLead), ({ pod }) => [groupOf(pod)]);
  }

  /** Whether the lock is out of use, as after a renaming: its holder has left, and the others lead by one that it never had. */
  #hasMovedOn({ claim, together }: EnrolledLock, pods: Pod[]): boolean {
    if (pods.some(({ metadata }) => metadata.uid === claim?.pod.metadata.uid)) return false;
    const { locks } = this.#parts.cache;
    const isNew = (key: string): boolean =>
      !together.has(key) && this.#locks.has(key) && !isVacant(locks.election(key), monotonicNow());
    return pods.some((pod) => locks.keysPointingTo(pod).some(isNew));
  }

  #checkVacant(known: EnrolledLock, election: Election, pods: Pod[]): void {
    const { claim, workload } = known;
    const [now, hasPods] = [monotonicNow(), pods.length > 0];
    // A workload that was scaled to zero starts afresh with its first pod.
    const vacancy = known.vacancy?.hasPods === hasPods ? known.vacancy : { since: now, hasPods };
    known.vacancy = vacancy;
    const running = pods.find(isRunning);
    if (running) vacancy.runningSince ??= now;
    if (!vacancy.stalled && now < stallsAt(vacancy, election, claim?.locks[0])) return;
    if (!hasPods) this.#ask(workload, vacancy);

    const wasStalled = vacancy.stalled;
    vacancy.stalled = hasPods || vacancy.wanted;
    if (vacancy.stalled && !wasStalled && claim) this.#report(claim, election, running ?? pods[0]);
  }

  #report(claim: Claim, election: Election, shownOn: Pod | undefined): void {
    const detail = shownOn ? `${shownOn.metadata.name} is ${shownOn.status?.phase}` : 'it has no pod';
    const { renewedAt } = election.find(({ holder }) => holder !== '') ?? claim;
    void this.#parts.reporter.report(
      { ...claim, renewedAt },
      'stalled',
      { reason: 'stalled', detail },
      shownOn,
    );
  }

  /** A Deployment has no pods if it was scaled to zero, and also if they are refused. No other kind can be read. */
  #ask(workload: Workload, vacancy: Waiting): void {
    const { askedAt = -Infinity, wanted } = vacancy;
    if (workload.kind !== 'Deployment' || wanted === false || monotonicNow() < askedAt + ASK_AGAIN_MS) return;
    vacancy.askedAt = monotonicNow();
    unless([400, 403], this.#parts.api.get<Scalable>(pathOf(DEPLOYMENTS, workload))).then(
      (deployment) => (vacancy.wanted = wantsPods(deployment)),
      () => undefined,
    );
  }
}

/** Static pods have no workload, but those of one target stand by for each other. */
function groupOf(pod: Pod): string {
  return isMirror(pod) ? pod.metadata.namespace : workloadKey(workloadFor(pod));
}

function candidatesOf({ workload, claim }: EnrolledLock, byWorkload: Map<string, KnownPod[]>): Pod[] {
  return (byWorkload.get(claim ? groupOf(claim.pod) : workloadKey(workload)) ?? [])
    .filter(({ pod, settings }) => !isMirror(pod) || isDeepStrictEqual(settings, claim?.settings))
    .map(({ pod }) => pod);
}
