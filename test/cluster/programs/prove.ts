/** Runs the controller's proof on the cluster's network, with the token that it is given on stdin. */
import { json } from 'node:stream/consumers';
import { KubeConfig } from '@kubernetes/client-node';
import { pino } from 'pino';
import type { Parts } from '../../../src/fence/parts.ts';
import { prove } from '../../../src/fence/proof.ts';
import { PRODUCT } from '../../../src/model/names.ts';
import { Api } from '../../../src/cluster/client/api.ts';
import { dryRunAs } from '../../../src/fence/probe.ts';

const job = (await json(process.stdin)) as Record<'server' | 'caFile' | 'token' | 'fenced', string>;
const config = new KubeConfig();
config.loadFromClusterAndUser(
  { name: 'lab', server: job.server, caFile: job.caFile, skipTLSVerify: false },
  { name: 'controller', token: job.token },
);
const api = new Api(config);
const parts = { api, log: pino(process.stderr), installNamespace: PRODUCT } as unknown as Parts;

const another = dryRunAs({ namespace: PRODUCT, name: 'default' }, job.fenced);
console.log(
  JSON.stringify({
    fenced: await prove(parts, [], job.fenced, Date.now() + 30_000),
    unfenced: await prove(parts, [], crypto.randomUUID(), Date.now() + 300),
    asAnother: await api.call('GET', '/version', undefined, another).catch((error) => error.message),
  }),
);
api.close();
