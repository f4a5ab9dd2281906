/** The routes in a process of their own, for a test that caps its memory. */
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { createApp } from '../../../src/webhook/app.ts';
import { appOptions } from './reviews.ts';

const targetsFor = (namespace: string) => sleep(namespace === 'slow' ? 1000 : 0, []);
const server = createApp({ ...appOptions(), targetsFor }).listen(0, '127.0.0.1', () => {
  process.send?.((server.address() as AddressInfo).port);
});
process.on('disconnect', () => process.exit());
