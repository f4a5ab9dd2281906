import { setTimeout as sleep } from 'node:timers/promises';
import {
  addressesOf,
  API_SERVER_SLICE,
  IDENTITY_NAMESPACE,
  type EndpointSlice,
  type Reach,
} from './rules/endpoint-slice.ts';
import type { Api } from '../cluster/client/api.ts';
import { ApiError } from '../cluster/client/errors.ts';
import { ENDPOINT_SLICES, LEASES } from '../cluster/client/paths.ts';
import { Reflector } from '../cluster/client/reflector.ts';
import type { Parts } from './parts.ts';
import { watches } from '../model/enrolment/namespaces.ts';
import { API_SERVER_LABEL } from '../model/locks/read.ts';

const PROBE_MS = 5000;
/** Eight connections reach each of up to eight servers in turn. Spread at random, they miss one of two in 1 of 128 proofs. */
const NEW_CONNECTIONS = 8;
/** The pods of a drained node share one set of them. After this time a balancer may have other servers. */
const SHARE_MS = 1000;
/** No proof takes longer. */
const CLOSE_AFTER_MS = 10_000;

interface Server {
  api: Api;
  /** Why the server has never answered. It stays unset after the first answer, even if the server fails later. */
  cause?: string;
}

/**
 * Keeps a client for each API server, so that the fence can be proven on all. A server that has never answered is left
 * out, because a firewall may hide it for good. One that has answered and falls silent stays in, because it may still
 * serve the old leader. Servers that cannot be asked by their own address, as behind a load balancer, are sought over
 * several new connections to the usual one.
 */
export class ApiServers {
  readonly #parts: Pick<Parts, 'api' | 'config' | 'log'>;
  readonly #servers = new Map<string, Server>();
  /** It outlasts the list, which a server leaves and joins again at each restart. */
  readonly #answered = new Set<string>();
  /** How many servers have an identity Lease. It is 0 if the install may not read those. */
  #running = 0;
  #spread: Api[] | undefined;

  constructor(parts: Pick<Parts, 'api' | 'config' | 'log'>) {
    this.#parts = parts;
  }

  /** Resolves once the servers are known, or are found to be hidden from the controller. */
  async watch(stop: AbortSignal): Promise<void> {
    const { api, config, log } = this.#parts;
    const reflector = new Reflector<EndpointSlice, string[]>(
      api,
      {
        resource: ENDPOINT_SLICES,
        namespace: API_SERVER_SLICE.namespace,
        selectors: { fieldSelector: `metadata.name=${API_SERVER_SLICE.name}` },
        ifForbidden: 'the fence is proven on one API server only, until they may be listed',
        project: addressesOf,
        onChange: (_before, after) => this.accept(after ?? []),
      },
      log,
    );
    stop.addEventListener('abort', () => this.accept([]));
    void reflector.run(stop);
    await Promise.all([reflector.synced, watches(config, IDENTITY_NAMESPACE) && this.#countServers(stop)]);
  }

  /** The Lease of a server that is gone stays for an hour, which errs on the safe side. */
  #countServers(stop: AbortSignal): Promise<void> {
    const source = {
      resource: LEASES,
      namespace: IDENTITY_NAMESPACE,
      selectors: { labelSelector: API_SERVER_LABEL },
      project: () => true,
      onChange: (before?: boolean, after?: boolean) => this.count(Number(!!after) - Number(!!before)),
    };
    const reflector = new Reflector(this.#parts.api, source, this.#parts.log);
    void reflector.run(stop);
    return reflector.synced;
  }

  count(change: number): void {
    this.#running += change;
  }

  /** A single listed server is the one behind the usual address, and needs no client of its own. */
  accept(listed: string[]): void {
    const addresses = listed.length > 1 ? listed : [];
    for (const [address, { api }] of this.#servers) {
      if (addresses.includes(address)) continue;
      this.#servers.delete(address);
      api.close();
    }
    for (const address of addresses.filter((each) => !this.#servers.has(each))) {
      const server = { api: this.#parts.api.at(address) };
      this.#servers.set(address, server);
      if (!this.#answered.has(address)) void this.#probeUntilReached(address, server);
    }
  }

  /** The clients by which a fenced pod must be refused, beside the usual one. A new server counts until a call has failed. */
  toAsk(): Api[] {
    const direct = [...this.#servers.values()].flatMap(({ api, cause }) => (cause === undefined ? api : []));
    const known = Math.max(this.#running, this.#servers.size);
    const isEach = known > 0 && Math.max(direct.length, 1) >= known;
    return isEach ? direct : [...direct, ...this.#newConnections()];
  }

  #newConnections(): Api[] {
    if (this.#spread) return this.#spread;
    const spread = Array.from({ length: NEW_CONNECTIONS }, () => this.#parts.api.at());
    setTimeout(() => (this.#spread = undefined), SHARE_MS).unref();
    setTimeout(() => spread.forEach((api) => api.close()), CLOSE_AFTER_MS).unref();
    return (this.#spread = spread);
  }

  reach(): Reach[] {
    const servers = [...this.#servers];
    return servers.map(([address, { cause }]) => ({ address, reached: cause === undefined, cause }));
  }

  async #probeUntilReached(address: string, server: Server): Promise<void> {
    const { log } = this.#parts;
    for (;;) {
      const cause = await server.api.get('/version', { timeoutMs: PROBE_MS }).then(
        () => undefined,
        (error: unknown) => (error instanceof ApiError ? undefined : (error as Error).message),
      );
      if (this.#servers.get(address) !== server) return;
      if (cause !== undefined && server.cause === undefined)
        log.warn({ address, cause }, 'cannot reach this API server, so the fence is not proven on it');
      server.cause = cause;
      if (cause === undefined) break;
      await sleep(PROBE_MS, undefined, { ref: false });
      if (this.#servers.get(address) !== server) return;
    }
    this.#answered.add(address);
  }
}
