/** The lab's API server, as its administrator. Objects are raw JSON. */
import { request, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { apiSocket, type ApiServer, type Json } from './settings.ts';

const GROUPS: Record<string, string[]> = {
  'api/v1': [
    ...['configmaps', 'events', 'limitranges', 'namespaces', 'nodes', 'pods', 'resourcequotas'],
    ...['secrets', 'serviceaccounts', 'services'],
  ],
  'apis/admissionregistration.k8s.io/v1': [
    ...['mutatingwebhookconfigurations', 'validatingwebhookconfigurations'],
    ...['validatingadmissionpolicies', 'validatingadmissionpolicybindings'],
  ],
  'apis/apiextensions.k8s.io/v1': ['customresourcedefinitions'],
  'apis/apps/v1': ['daemonsets', 'deployments', 'replicasets', 'statefulsets'],
  'apis/batch/v1': ['cronjobs', 'jobs'],
  'apis/coordination.k8s.io/v1': ['leases'],
  'apis/discovery.k8s.io/v1': ['endpointslices'],
  'apis/lease-handoff.io/v1alpha1': ['fences', 'handoverhistories', 'leaders', 'stepdowns'],
  'apis/policy/v1': ['poddisruptionbudgets'],
  'apis/rbac.authorization.k8s.io/v1': ['clusterrolebindings', 'clusterroles', 'rolebindings', 'roles'],
};

const join = (...parts: (string | undefined)[]): string => `/${parts.filter(Boolean).join('/')}`;

/** `path('pods', 'ns', 'web')`, `path('pods', 'ns')`, `path('fences', '', 'default')`. */
export function path(resource: string, namespace?: string, name?: string): string {
  const group = Object.keys(GROUPS).find((key) => GROUPS[key]?.includes(resource));
  if (!group) throw new Error(`Add ${resource} to GROUPS in test/lab/api.ts`);
  return join(group, namespace && `namespaces/${namespace}`, resource, name);
}

function collectionOf({ apiVersion, kind, metadata }: Json): string {
  const group = apiVersion === 'v1' ? 'api/v1' : `apis/${apiVersion}`;
  const resource = `${kind.toLowerCase().replace(/y$/, 'ie')}s`;
  return join(group, metadata.namespace && `namespaces/${metadata.namespace}`, resource);
}

export const pathOf = (object: Json): string => `${collectionOf(object)}/${object.metadata.name}`;

export class ApiError extends Error {
  readonly status: number;
  constructor(call: string, status: number, body: string) {
    super(`${call}: ${status} ${body}`);
    this.status = status;
  }
}

export interface CallOptions {
  body?: Json;
  /** Such as Impersonate-User. */
  headers?: Record<string, string | string[]>;
  signal?: AbortSignal;
  /** One of several API servers. */
  server?: ApiServer;
}

/** The response as it arrives, for watches and for headers such as Warning. Throws unless it is a success. */
export async function open(method: string, url: string, options: CallOptions = {}): Promise<IncomingMessage> {
  const body = options.body === undefined ? '' : JSON.stringify(options.body);
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const headers = { 'content-type': 'application/json', 'content-length': Buffer.byteLength(body) };
    const target = { socketPath: apiSocket(options.server), method, path: url };
    const signal = options.signal ?? AbortSignal.timeout(60_000);
    request({ ...target, headers: { ...headers, ...options.headers }, signal }, resolve)
      .on('error', reject)
      .end(body);
  });
  const status = response.statusCode ?? 0;
  if (status >= 300) throw new ApiError(`${method} ${url}`, status, await text(response));
  return response;
}

function unlessMissing(error: unknown): undefined {
  if (error instanceof ApiError && error.status === 404) return undefined;
  throw error;
}

/** The calls of `api`, all sent to one of several API servers. */
export function apiOf(server?: ApiServer) {
  const body = async (method: string, url: string, options?: CallOptions): Promise<string> =>
    text(await open(method, url, { server, ...options }));
  const call = async (method: string, url: string, options?: CallOptions): Promise<Json> =>
    JSON.parse(await body(method, url, options));
  const patch = (url: string, type: string, body: Json): Promise<Json> =>
    call('PATCH', url, { body, headers: { 'content-type': `application/${type}` } });

  return {
    call,
    get: (url: string) => call('GET', url),
    /** Undefined if there is no such object. */
    find: (url: string) => call('GET', url).catch(unlessMissing),
    list: async (url: string): Promise<Json[]> => (await call('GET', url)).items ?? [],
    text: (url: string) => body('GET', url),
    create: (object: Json, query = '') => call('POST', collectionOf(object) + query, { body: object }),
    apply: (object: Json) =>
      patch(`${pathOf(object)}?fieldManager=lab&force=true`, 'apply-patch+yaml', object),
    /** A merge patch or, given an array, a JSON Patch. */
    patch: (url: string, body: Json) =>
      patch(url, Array.isArray(body) ? 'json-patch+json' : 'merge-patch+json', body),
    /** Takes DeleteOptions. What is gone already is no error. */
    delete: (url: string, options?: Json) => call('DELETE', url, { body: options }).catch(unlessMissing),
  };
}

export const api = apiOf();
