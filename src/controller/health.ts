import express, { type Express } from 'express';
import type { Registry } from 'prom-client';
import type { Reach } from '../fence/rules/endpoint-slice.ts';

/** Liveness does not depend on the API server: a restart would not bring it back, and would lose evidence. */
export function createHealthApp(
  registry: Registry,
  isReady: () => boolean,
  apiServers: () => Reach[],
): Express {
  return express()
    .disable('x-powered-by')
    .get('/healthz', (_request, response) => response.type('text').send('ok\n'))
    .get('/readyz', (_request, response) => {
      const ready = isReady();
      response.status(ready ? 200 : 503);
      response.type('text').send(ready ? 'ok\n' : 'not ready\n');
    })
    .get('/api-servers', (_request, response) => response.json(apiServers()))
    .get('/metrics', async (_request, response) => {
      response.type(registry.contentType).send(await registry.metrics());
    });
}
