/** Times a pod's writes, over one direct connection to the API server. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { api, cluster, labPath, NODE_IP, path, type Json } from '../../../lab/index.ts';
import type { Job } from '../programs/timed-writes.ts';

const WRITER = join(import.meta.dirname, '../programs/timed-writes.ts');

/** A token such as the kubelet gives that pod. */
export async function tokenOf({ metadata: { namespace, name, uid }, spec }: Json): Promise<string> {
  const body = { spec: { boundObjectRef: { apiVersion: 'v1', kind: 'Pod', name, uid } } };
  const account = path('serviceaccounts', namespace, spec.serviceAccountName);
  return (await api.call('POST', `${account}/token`, { body })).status.token;
}

/** Gives each latency in milliseconds. */
export async function timeWrites(job: Omit<Job, 'server' | 'ca'>): Promise<number[]> {
  const whole: Job = {
    ...job,
    server: `https://${NODE_IP}:6443`,
    ca: readFileSync(labPath('pki/ca.crt'), 'utf8'),
  };
  return JSON.parse(await cluster.run([process.execPath, WRITER], { input: JSON.stringify(whole) }));
}
