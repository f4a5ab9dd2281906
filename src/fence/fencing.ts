/**
 * The fence. A preStop hook runs while the app still leads, so freeing its lock then would give two leaders. The
 * controller therefore first adds the pod to the Fence object, and an admission policy refuses that pod's writes.
 *
 * Once `raise` and `prove` have succeeded, the API servers that were asked refuse the pod until after it is gone. The
 * fence does not stop reads, writes with other credentials, or work outside Kubernetes (docs/safety.md has the full
 * list). raiser.ts writes an entry, proof.ts proves it, and keeper.ts backs it up and lifts it.
 */
import type { Registry } from 'prom-client';
import { fenceBytes } from './rules/entries.ts';
import { hasFence } from '../model/config/schema.ts';
import { FENCE_NAME } from '../model/names.ts';
import type { Finding } from '../model/reasons/index.ts';
import type { FenceEntry } from '../model/records.ts';
import { gauge } from '../cluster/gauge.ts';
import { Queue } from '../cluster/queue.ts';
import { ApiServers } from './api-servers.ts';
import { unmarkIdle } from './idle.ts';
import { Keeper, reconcileBackup } from './keeper.ts';
import type { Parts } from './parts.ts';
import { prove } from './proof.ts';
import { monotonicNow } from '../cluster/client/clock.ts';
import { Raiser, type RaiserParts } from './raiser.ts';
import { PROOF_MS } from '../model/timings.ts';

/** A failed backup is retried quickly, because an API server that restarts needs it as soon as it is back. */
const BACKUP_RETRY_MS = 250;

export class Fencing {
  readonly servers: ApiServers;
  readonly #parts: Parts;
  readonly #raiser: Raiser;
  readonly #keeper: Keeper;
  readonly #queues: { keeper: Queue; backup: Queue; proofs: Queue };
  /** Unproven entries that the cache may not show yet. */
  readonly #justRaised = new Set<string>();

  constructor(parts: RaiserParts) {
    const { cache, log } = parts;
    this.#parts = parts;
    this.servers = new ApiServers(parts);
    this.#raiser = new Raiser(parts);
    this.#keeper = new Keeper(parts);
    this.#queues = {
      keeper: new Queue(() => this.#keeper.reconcile(), log.child({ work: 'fence' })),
      backup: new Queue(() => reconcileBackup(parts), log.child({ work: 'backup' }), BACKUP_RETRY_MS),
      proofs: new Queue((uid) => this.#proveEntry(uid), log.child({ work: 'proof' })),
    };
    cache.on('fence', () => this.resync());
    for (const change of ['installNamespace', 'guard'] as const)
      cache.on(change, () => this.#queues.backup.add(FENCE_NAME));
    cache.on('lock', (before, after) => {
      if (before && before.holder !== after?.holder) this.#queues.backup.add(FENCE_NAME);
    });
  }

  /** Adds the pod to the Fence by the deadline, or says why not. An existing entry is left as it is. */
  async raise(uid: string, entry: FenceEntry, deadline: number): Promise<Finding | undefined> {
    if (this.servers.toAsk().length === 0) return this.#raiser.raise(uid, entry, deadline);
    const failure = await this.#raiser.raise(uid, { ...entry, proven: false }, deadline);
    if (failure) return failure;
    this.#justRaised.add(uid);
    this.#queues.proofs.add(uid);
    return undefined;
  }

  prove(uid: string, deadline: number): Promise<boolean> {
    return prove(this.#parts, this.servers.toAsk(), uid, deadline);
  }

  /** Starts the fence's own watch, and resolves once that has listed. */
  async watch(stop: AbortSignal): Promise<void> {
    if (hasFence(this.#parts.config)) await this.servers.watch(stop);
  }

  /** Call it once the cache has listed. Until then, work is queued but not done. */
  start(): void {
    for (const [name, queue] of Object.entries(this.#queues))
      queue.setConcurrency(name === 'proofs' ? 16 : 1);
  }

  stop(): void {
    for (const queue of Object.values(this.#queues)) queue.setConcurrency(0);
  }

  /** Call it after `stop`. It never rejects. */
  async leave(): Promise<void> {
    if (hasFence(this.#parts.config)) await unmarkIdle(this.#parts);
  }

  resync(): void {
    const { cache, config } = this.#parts;
    if (!hasFence(config)) return;
    this.#queues.keeper.add(FENCE_NAME);
    this.#queues.backup.add(FENCE_NAME);
    for (const [uid, { proven }] of Object.entries(cache.fence?.pods ?? {})) {
      if (proven === false) this.#queues.proofs.add(uid);
    }
  }

  /** Every replica proves every entry, since the one that raised it may have stopped. */
  async #proveEntry(uid: string): Promise<number | undefined> {
    const unproven = this.#parts.cache.fence?.pods?.[uid]?.proven === false;
    if (!this.#justRaised.delete(uid) && !unproven) return undefined;
    if (!(await this.prove(uid, monotonicNow() + PROOF_MS)))
      this.#parts.log.warn({ uid }, 'not every API server refuses this fenced pod yet');
    return PROOF_MS;
  }

  registerGauges(registry: Registry): void {
    const { cache, config } = this.#parts;
    // For a part that is not installed, a gauge would only raise false alarms.
    if (!config.preStop.enabled) return;
    const show = (name: string, help: string, read: () => number | boolean): void =>
      gauge(registry, { name, help, labelNames: [] }, () => [[{}, read()]]);
    show(
      'lease_handoff_gate_in_place',
      '1 if the admission policy that guards offered locks and its binding exist.',
      () => cache.gateInPlace,
    );
    if (!hasFence(config)) return;
    show(
      'lease_handoff_api_servers_unreachable',
      'API servers that this replica cannot ask whether they enforce the fence.',
      () => this.servers.reach().filter(({ reached }) => !reached).length,
    );
    show('lease_handoff_fence_bytes', "The size of the Fence's entries. It takes none beyond 131072.", () =>
      fenceBytes(cache.fence?.pods),
    );
    show(
      'lease_handoff_fence_stuck_entries',
      'Entries of the Fence that cannot be lifted, because the controller cannot look for their pods.',
      () => this.#keeper.stuck,
    );
  }
}
