/** `admission-server.ts TLS_DIR`: serves the webhook on the loopback, and sends its port to the parent. */
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { startWebhook } from '../../../../src/webhook/server.ts';

const { port } = await startWebhook({
  host: '127.0.0.1',
  port: 0,
  tlsDir: process.argv[2] ?? '',
  shim: { image: 'lease-handoff:0' },
  log: pino(),
  registry: new Registry(),
  onPodDelete() {},
});
process.on('disconnect', () => process.exit());
process.send?.(port);
