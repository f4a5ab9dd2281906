/** What `status` and `check` both ask a cluster. */
import type { Api } from '../kube/api.ts';
import { ApiError, hasStatus } from '../kube/errors.ts';

/** Such as `v1.34.1`. As the first call, it also puts a failure to connect into words. */
export async function serverVersion(api: Api): Promise<string> {
  const server = api.config.getCurrentCluster()?.server ?? '';
  try {
    const { gitVersion } = await api.call<{ gitVersion?: string }>('GET', '/version');
    if (gitVersion) return gitVersion;
  } catch (error) {
    if (hasStatus(error, 401)) {
      throw new Error(`the API server at ${server} does not accept your credentials`, { cause: error });
    }
    if (!(error instanceof SyntaxError)) {
      throw new Error(`cannot reach the API server at ${server}: ${causeOf(error)}`, { cause: error });
    }
  }
  throw new Error(`${server} does not answer as a Kubernetes API server`);
}

function causeOf(error: unknown): string {
  if (error instanceof AggregateError) return causeOf(error.errors[0]);
  const { name, message } = error as Error;
  if (name === 'AbortError') return 'no answer in time';
  return error instanceof ApiError ? `HTTP ${error.status}` : message.trim().replace(/\n[^]*/, '');
}

/** The resources of an API group's version. Every authenticated user may ask. */
export async function servedResources(api: Api, apiVersion: string): Promise<string[]> {
  const list = await api.get<{ resources: { name: string }[] }>(`/apis/${apiVersion}`);
  return list?.resources.map(({ name }) => name) ?? [];
}
