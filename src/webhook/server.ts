import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { type AppOptions, createApp } from './app.ts';
import { followCertificate, readCertificate } from './certificate.ts';

/** The API server reuses an idle connection for 90 s. If we closed it sooner, a call could meet the close. */
const KEEP_ALIVE_MS = 120_000;

/** No API server waits longer for a webhook. */
const REQUEST_TIMEOUT_MS = 30_000;

/** For the answers that are under way when the listener closes. */
const LAST_ANSWERS_MS = 3000;

export interface WebhookOptions extends AppOptions {
  port: number;
  /** Default: every address. */
  host?: string;
  tlsDir: string;
  reloadIntervalMs?: number;
}

export interface Webhook {
  port: number;
  /**
   * The API server goes on calling a terminating pod, also over open connections. So this serves for
   * `delayMs` more, closing each connection after its answer, and only then stops.
   */
  drain(delayMs: number): Promise<void>;
}

/** Rejects if the certificate is unusable or the port is taken. */
export async function startWebhook(options: WebhookOptions): Promise<Webhook> {
  const certificate = await readCertificate(options.tlsDir);
  const server = createServer(
    { ...certificate.pair, keepAliveTimeout: KEEP_ALIVE_MS, requestTimeout: REQUEST_TIMEOUT_MS },
    createApp(options),
  );
  await once(server.listen(options.port, options.host), 'listening');
  const stopFollowing = followCertificate(certificate, (pair) => server.setSecureContext(pair), options);
  options.limitRanges?.start();

  return {
    port: (server.address() as AddressInfo).port,
    async drain(delayMs) {
      server.prependListener('request', (_request, response) => response.setHeader('Connection', 'close'));
      await sleep(delayMs);
      stopFollowing();
      options.limitRanges?.stop();
      await Promise.race([once(server.close(), 'close'), sleep(LAST_ANSWERS_MS, undefined, { ref: false })]);
      server.closeAllConnections();
    },
  };
}
