/** Runs on the lab's network. Reads a job on stdin, patches one object in a row, and prints each latency in ms. */
import { once } from 'node:events';
import { request } from 'node:https';
import { json, text } from 'node:stream/consumers';

export interface Job {
  url: string;
  ca: string;
  token: string;
  writes: number;
}

const WARM_UP = 50;

const { url, ca, token, writes } = (await json(process.stdin)) as Job;
const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/merge-patch+json' };
const latencies = [];
for (let i = 0; i < WARM_UP + writes; i++) {
  // A patch that changed nothing would not reach etcd.
  const body = JSON.stringify({ data: { value: crypto.randomUUID() } });
  const started = performance.now();
  const [response] = await once(request(url, { method: 'PATCH', ca, headers }).end(body), 'response');
  const answer = await text(response);
  latencies.push(performance.now() - started);
  if (response.statusCode !== 200) throw new Error(answer);
}
console.log(JSON.stringify(latencies.slice(WARM_UP)));
