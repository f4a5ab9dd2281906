/**
 * Repeats one request over bare TLS connections to the loopback. Node's HTTP client takes about as much CPU
 * as express does, so with it any two servers would look alike.
 */
import { once } from 'node:events';
import { connect } from 'node:tls';

export interface Load {
  port: number;
  ca: string;
  servername: string;
  path: string;
  body: string;
  /** Every answer must contain it. */
  expected: string;
}

const CONNECTIONS = 8;
const SILENCE_MS = 30_000;

function isWhole(response: string): boolean {
  const length = /content-length: (\d+)/i.exec(response)?.[1];
  const head = response.indexOf('\r\n\r\n');
  return head >= 0 && response.length >= head + 4 + Number(length);
}

/** Latencies are in milliseconds. */
export async function applyLoad(load: Load, ms: number): Promise<{ perSecond: number; latencies: number[] }> {
  const { port, ca, servername, path, body, expected } = load;
  const request = Buffer.from(
    `POST ${path} HTTP/1.1\r\nHost: ${servername}\r\nContent-Type: application/json\r\n` +
      `Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`,
  );
  const sockets = Array.from({ length: CONNECTIONS }, () =>
    connect({ host: '127.0.0.1', port, ca, servername }),
  );
  await Promise.all(sockets.map((socket) => once(socket, 'secureConnect')));

  const latencies: number[] = [];
  const started = performance.now();
  await Promise.all(
    sockets.map(async (socket) => {
      socket.setTimeout(SILENCE_MS, () => socket.destroy(new Error('The server does not answer')));
      let [response, sent] = ['', performance.now()];
      socket.setNoDelay().setEncoding('latin1').write(request);
      for await (const chunk of socket) {
        if (!isWhole((response += chunk))) continue;
        if (!response.includes(expected)) throw new Error(`An answer lacks ${expected}: ${response}`);
        const now = performance.now();
        latencies.push(now - sent);
        if (now - started > ms) return;
        [response, sent] = ['', now];
        socket.write(request);
      }
      throw new Error('The server closed a connection');
    }),
  );
  return { perSecond: latencies.length / ((performance.now() - started) / 1000), latencies };
}
