import { setTimeout as sleep } from 'node:timers/promises';
import { addressesOf, API_SERVER_SLICE, type EndpointSlice, type Reach } from './rules/endpoint-slice.ts';
import type { Api } from '../kube/api.ts';
import { ApiError } from '../kube/errors.ts';
import { ENDPOINT_SLICES } from '../kube/paths.ts';
import { Reflector } from '../kube/reflector.ts';
import type { Parts } from './parts.ts';

const PROBE_MS = 5000;

interface Server {
  api: Api;
  /** Why the server has never answered. It stays unset after the first answer, even if the server fails later. */
  cause?: string;
}

/**
 * Keeps a client for each API server, so that the fence can be proven on all. A server that has never answered is left
 * out, because a firewall may hide it for good. One that has answered and falls silent stays in, because it may still
 * serve the old leader.
 */
export class ApiServers {
  readonly #parts: Pick<Parts, 'api' | 'log'>;
  readonly #servers = new Map<string, Server>();
  /** It outlasts the list, which a server leaves and joins again at each restart. */
  readonly #answered = new Set<string>();

  constructor(parts: Pick<Parts, 'api' | 'log'>) {
    this.#parts = parts;
  }

  /** Resolves once the servers are known, or are found to be hidden from the controller. */
  watch(stop: AbortSignal): Promise<void> {
    const { api, log } = this.#parts;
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
    return reflector.synced;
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

  /** The servers that must refuse a fenced pod. A new one counts until its first call has failed. */
  toAsk(): Api[] {
    return [...this.#servers.values()].flatMap(({ api, cause }) => (cause === undefined ? api : []));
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
