import { hostname } from 'node:os';
import type { Logger } from 'pino';
import { PRODUCT } from '../model/names.ts';
import type { Api } from './client/api.ts';
import { hasStatus } from './client/errors.ts';
import { EVENTS, pathOf } from './client/paths.ts';

export interface Subject {
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
  uid: string;
}

/** False if the other replica has created it. Any other failure gives true, since two log lines are better than none. */
export async function createEvent(
  { api, log }: { api: Api; log: Logger },
  { apiVersion, kind, namespace, name, uid }: Subject,
  nameSuffix: string,
  event: object,
): Promise<boolean> {
  const now = new Date().toISOString();
  try {
    await api.create(pathOf(EVENTS, { namespace }), {
      ...event,
      metadata: { name: `${PRODUCT}.${nameSuffix}` },
      involvedObject: { apiVersion, kind, namespace, name, uid },
      source: { component: PRODUCT },
      reportingComponent: PRODUCT,
      reportingInstance: hostname(),
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    });
  } catch (error) {
    if (hasStatus(error, 409)) return false;
    log.warn({ namespace, name, cause: (error as Error).message }, 'could not create an Event');
  }
  return true;
}
