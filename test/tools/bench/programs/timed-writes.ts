/** Runs on the lab's network. Reads a job on stdin, writes one object in a row, and prints each latency in ms. */
import { once } from 'node:events';
import { request } from 'node:https';
import { json, text } from 'node:stream/consumers';

export interface Job {
  /** A patch of a Secret, or a Lease's renewal by update, as client-go makes it. */
  kind: 'patch' | 'renew';
  server: string;
  path: string;
  ca: string;
  token: string;
  writes: number;
}

const WARM_UP = 50;

const { kind, server, path, ca, token, writes } = (await json(process.stdin)) as Job;

async function call(method: string, body?: string): Promise<string> {
  const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
  const headers = { authorization: `Bearer ${token}`, 'content-type': type };
  const [response] = await once(request(server + path, { method, ca, headers }).end(body), 'response');
  const answer = await text(response);
  if (response.statusCode !== 200) throw new Error(answer);
  return answer;
}

/** A write that changed nothing would not reach etcd. */
function change(last: string): string {
  if (kind === 'patch') return JSON.stringify({ data: { value: btoa(crypto.randomUUID()) } });
  const lease = JSON.parse(last);
  const renewed = Math.max(Date.now(), Date.parse(lease.spec.renewTime) + 1);
  lease.spec.renewTime = new Date(renewed).toISOString().replace('Z', '000Z');
  return JSON.stringify(lease);
}

const latencies = [];
let last = await call('GET');
for (let i = 0; i < WARM_UP + writes; i++) {
  const body = change(last);
  const started = performance.now();
  last = await call(kind === 'patch' ? 'PATCH' : 'PUT', body);
  latencies.push(performance.now() - started);
}
console.log(JSON.stringify(latencies.slice(WARM_UP)));
