/** Repeats one request to the loopback at a steady rate, over connections that stay open, as the API server's do. */
import { once } from 'node:events';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Load {
  port: number;
  ca: string;
  servername: string;
  path: string;
  body: string;
  /** Every answer must contain it. */
  expected: string;
  perSecond: number;
}

/** With no limit, one stall would start a TLS handshake for each request, and those would prolong it. */
const CONNECTIONS = 8;
const SILENCE_MS = 30_000;

/** The latencies after the warm-up, in milliseconds. Requests are made on time during a stall too, so it counts in full. */
export async function applyLoad(load: Load, warmUpMs: number, measuredMs: number): Promise<number[]> {
  const agent = new Agent({ keepAlive: true, maxSockets: CONNECTIONS });
  const calls: Promise<number>[] = [];
  const started = performance.now();
  try {
    for (let due = 0; due < warmUpMs + measuredMs; due += 1000 / load.perSecond) {
      const early = started + due - performance.now();
      if (early > 0) await sleep(early);
      const call = time(load, agent);
      // A failure is reported below, and must not end the process before that.
      call.catch(() => {});
      calls.push(call);
    }
    return (await Promise.all(calls)).slice((warmUpMs * load.perSecond) / 1000);
  } finally {
    agent.destroy();
  }
}

async function time({ port, ca, servername, path, body, expected }: Load, agent: Agent): Promise<number> {
  const sent = performance.now();
  const call = request({
    ...{ host: '127.0.0.1', port, ca, servername, agent },
    ...{ method: 'POST', path, headers: { 'Content-Type': 'application/json' } },
    signal: AbortSignal.timeout(SILENCE_MS),
  });
  const [response] = await once(call.end(body), 'response');
  const answer = await text(response);
  if (!answer.includes(expected)) throw new Error(`An answer lacks ${expected}: ${answer}`);
  return performance.now() - sent;
}
