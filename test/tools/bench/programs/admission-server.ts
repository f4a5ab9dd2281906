/** `admission-server.ts webhook|fixed TLS_DIR`: serves on the loopback, and sends its port to the parent. */
import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import express from 'express';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { readCertificate } from '../../../../src/webhook/certificate.ts';
import { startWebhook } from '../../../../src/webhook/server.ts';

const [kind, tlsDir = ''] = process.argv.slice(2);
const address = { host: '127.0.0.1', port: 0 };

async function webhook(): Promise<number> {
  const options = {
    shim: { image: 'lease-handoff:0' },
    log: pino(),
    registry: new Registry(),
    onPodDelete() {},
  };
  return (await startWebhook({ ...address, tlsDir, ...options })).port;
}

/** The least that a webhook on express can do: parse the review, and send a ready-made answer. */
async function fixed(): Promise<number> {
  const answer = JSON.stringify({
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    response: { uid: crypto.randomUUID(), allowed: true },
  });
  const app = express().disable('x-powered-by').disable('etag');
  app.post('/mutate', express.json(), (_request, response) => {
    response.setHeader('Content-Type', 'application/json').end(answer);
  });
  const server = createServer((await readCertificate(tlsDir)).pair, app);
  await once(server.listen(address), 'listening');
  return (server.address() as AddressInfo).port;
}

process.on('disconnect', () => process.exit());
process.send?.(await (kind === 'webhook' ? webhook() : fixed()));
