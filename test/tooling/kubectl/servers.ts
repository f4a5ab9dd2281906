/** API servers and proxies on loopback that note what reaches them. */
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net, { type AddressInfo, type Socket } from 'node:net';
import { join } from 'node:path';
import { type Duplex, pipeline } from 'node:stream';
import type { TestContext } from 'node:test';
import type { TLSSocket } from 'node:tls';

type Pair = { cert: string; key: string };

/** A certificate that is its own CA, written to NAME.crt and NAME.key. */
export function selfSigned(folder: string, name: string, altNames = `DNS:${name}`): Pair {
  const [cert, key] = [join(folder, `${name}.crt`), join(folder, `${name}.key`)];
  const request = `req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=${name}`.split(' ');
  execFileSync(
    'openssl',
    [...request, '-addext', `subjectAltName=${altNames}`, '-out', cert, '-keyout', key],
    {
      stdio: 'pipe',
    },
  );
  return { cert: readFileSync(cert, 'utf8'), key: readFileSync(key, 'utf8') };
}

async function listen(t: TestContext, server: net.Server, host = '127.0.0.1') {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket.on('error', () => {})));
  t.after(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(server.listen(0, host), 'listening');
  return { port: (server.address() as AddressInfo).port, sockets };
}

/** Without `pair` it speaks plain HTTP. It refuses the token `revoked`. */
export async function apiServer(t: TestContext, pair?: Pair, host?: string) {
  const callers: object[] = [];
  const answer: http.RequestListener = (request, response) => {
    const identity = Object.entries(request.headersDistinct).filter(([name]) =>
      /^(authoriz|imperson)/.test(name),
    );
    const certificate = (request.socket as TLSSocket).getPeerCertificate?.().subject?.CN;
    callers.push({ ...Object.fromEntries(identity), ...(certificate && { certificate }) });
    response.writeHead(request.headers.authorization === 'Bearer revoked' ? 401 : 200);
    response.end('{"type":"BOOKMARK","object":{}}\n');
  };
  const server = pair
    ? https.createServer({ ...pair, requestCert: true, rejectUnauthorized: false }, answer)
    : http.createServer(answer);
  return { callers, ...(await listen(t, server, host)) };
}

/** Whatever it is asked for, it leads to this port on loopback. */
const relay = (socket: Duplex, port: number) =>
  pipeline(socket, net.connect(port, '127.0.0.1'), socket, () => {});

export async function httpProxy(t: TestContext, apiPort: number, pair?: Pair) {
  const asked: string[] = [];
  const note = ({ method, headers }: http.IncomingMessage) =>
    asked.push(
      [method, headers.host?.replace(`:${apiPort}`, ''), headers['proxy-authorization']].join(' ').trim(),
    );
  const server: http.Server = pair ? https.createServer(pair) : http.createServer();
  server.on('connect', (request, socket) => {
    note(request);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    relay(socket, apiPort);
  });
  return { asked, ...(await listen(t, server)) };
}

export async function socksProxy(t: TestContext, apiPort: number) {
  const asked: string[] = [];
  const BY_NAME = 3;
  const server = net.createServer(async (socket) => {
    await once(socket, 'data');
    socket.write(Buffer.from([5, 0]));
    const [request] = await once(socket, 'data');
    asked.push(request[3] === BY_NAME ? `SOCKS ${request.subarray(5, -2)}` : 'SOCKS to an address');
    socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
    relay(socket, apiPort);
  });
  return { asked, ...(await listen(t, server)) };
}
