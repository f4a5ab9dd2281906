import { on, once } from 'node:events';
import { createServer } from 'node:http';
import { KubeConfig } from '@kubernetes/client-node';
import { Api } from '../../../../src/cluster/client/api.ts';

/** A server on loopback whose every answer the test gives by hand. `next` waits for a request. */
export async function mockServer(t) {
  const server = createServer().listen(0, '127.0.0.1');
  const requests = on(server, 'request');
  await once(server, 'listening');
  t.after(() => server.close().closeAllConnections());
  const config = new KubeConfig();
  const cluster = { name: 'mock', server: `http://127.0.0.1:${server.address().port}`, skipTLSVerify: true };
  config.loadFromClusterAndUser(cluster, { name: 'user' });

  async function next() {
    const [request, response] = (await requests.next()).value;
    const query = Object.fromEntries(new URL(request.url, cluster.server).searchParams);
    const answer = (body, status = 200) => response.writeHead(status).end(JSON.stringify(body));
    const send = (type, object) => response.write(`${JSON.stringify({ type, object })}\n`);
    return { request, response, query, answer, send };
  }
  return { api: new Api(config), next };
}
