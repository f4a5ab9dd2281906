/** Whether the controller can prove the fence on every API server. */
import { formatSelector } from '../../../model/enrolment/selector.ts';
import {
  addressesOf,
  API_SERVER_SLICE,
  IDENTITY_NAMESPACE,
  type EndpointSlice,
  type Reach,
} from '../../../fence/rules/endpoint-slice.ts';
import { unless } from '../../../cluster/client/errors.ts';
import { ENDPOINT_SLICES, LEASES, pathOf, PODS } from '../../../cluster/client/paths.ts';
import type { Lease, Pod } from '../../../model/kubernetes.ts';
import { isDeleting } from '../../../model/pods.ts';
import { readDeployment } from '../../cluster.ts';
import { count, some } from '../../text.ts';
import { ok, type Verdict, warning } from '../runner.ts';
import { type Context, installOf } from './context.ts';

/** A server renews its identity Lease every 10 s. The Lease of one that is gone stays for an hour. */
const RUNNING_MS = 30_000;
const ASK_MS = 5000;

export interface ServerFacts {
  listed: string[];
  /** The `renewTime` of each server's identity Lease. These also show servers that share an address. */
  renewals: string[];
  /** What each replica says of the servers, or why it could not be asked. */
  replicas: ({ type: 'answered'; reach: Reach[] } | { type: 'silent'; cause: string })[];
}

export async function checkApiServers(context: Context): Promise<Verdict> {
  const { api } = context;
  const slice = await api.get<EndpointSlice>(pathOf(ENDPOINT_SLICES, API_SERVER_SLICE));
  const listed = slice ? addressesOf(slice) : [];
  const query = { labelSelector: 'apiserver.kubernetes.io/identity=kube-apiserver' };
  const leases = await unless(
    [403],
    api.list<Lease>(pathOf(LEASES, { namespace: IDENTITY_NAMESPACE }), { query }),
  );
  return judgeApiServers({
    listed,
    renewals: (leases ?? []).flatMap(({ spec }) => spec?.renewTime ?? []),
    replicas: listed.length > 1 ? await askReplicas(context) : [],
  });
}

export function judgeApiServers({ listed, renewals, replicas }: ServerFacts): Verdict {
  // The renewal times are compared with each other and not with now, since the user's clock may be off.
  const times = renewals.map((time) => Date.parse(time));
  const running = times.filter((time) => Math.max(...times) - time < RUNNING_MS).length;
  if (running > Math.max(listed.length, 1)) {
    return warning(
      `${running} API servers run, but the cluster lists ${listed.length}, so not each can be asked`,
      {
        remedy:
          'That is usual behind a load balancer, and for some seconds after a server stops. The fence is then proven over several new connections, which may still miss a server that lags; after-exit does not depend on the fence.',
      },
    );
  }
  if (listed.length <= 1) return ok('the cluster shows one API server, and the fence is proven on it');

  const problems = replicas.flatMap((replica) => {
    if (replica.type === 'silent') return `a replica could not be asked what it reaches (${replica.cause})`;
    return listed.flatMap((address) => {
      const found = replica.reach.find((each) => each.address === address);
      return found?.reached
        ? []
        : `the controller cannot reach ${address} (${found?.cause ?? 'it does not know of it'})`;
    });
  });
  if (replicas.length === 0) problems.push('no replica runs that could be asked what it reaches');
  return problems.length > 0
    ? warning(some([...new Set(problems)], 3))
    : ok(`the fence is proven on each of ${count(listed.length, 'API server')}`);
}

/** Only the controller's own pods can tell what they reach. The API server passes the question on. */
async function askReplicas(context: Context): Promise<ServerFacts['replicas']> {
  const { api } = context;
  const { namespace } = installOf(context);
  const deployment = await readDeployment(api, namespace);
  if (!deployment) return [];
  const query = { labelSelector: formatSelector(deployment.spec.selector) };
  const pods = await api.list<Pod>(pathOf(PODS, { namespace }), { query });
  return Promise.all(
    pods
      .filter((pod) => pod.status?.phase === 'Running' && !isDeleting(pod))
      .map(({ metadata, spec }) => {
        const port = spec.containers
          .flatMap(({ ports }) => ports ?? [])
          .find(({ name }) => name === 'metrics');
        const path = pathOf(PODS, { namespace, name: `${metadata.name}:${port?.containerPort}` });
        return api.call<Reach[]>('GET', `${path}/proxy/api-servers`, undefined, { timeoutMs: ASK_MS }).then(
          (reach) => ({ type: 'answered' as const, reach }),
          (error: unknown) => ({ type: 'silent' as const, cause: (error as Error).message }),
        );
      }),
  );
}
