/** The cluster's API servers. Each learns of the Fence by a watch of its own, so one can lag behind the others. */
import type { Stored } from '../../model/kubernetes.ts';

/** The EndpointSlice in which every API server lists itself. */
export const API_SERVER_SLICE = { namespace: 'default', name: 'kubernetes' };

/** Where every API server has an identity Lease, listed or not. */
export const IDENTITY_NAMESPACE = 'kube-system';

export interface EndpointSlice extends Stored {
  endpoints?: { addresses: string[] }[] | null;
  ports?: { name?: string; port?: number }[] | null;
}

/** Whether a replica of the controller can ask one server for its proof. */
export interface Reach {
  address: string;
  reached: boolean;
  /** Why not. */
  cause?: string;
}

/** Each as host:port. */
export function addressesOf({ endpoints, ports }: EndpointSlice): string[] {
  const port = ports?.find(({ name }) => name === 'https')?.port ?? 443;
  const hosts = new Set(endpoints?.flatMap(({ addresses }) => addresses.slice(0, 1)));
  return [...hosts].map((host) => `${host.includes(':') ? `[${host}]` : host}:${port}`).sort();
}
