import { pino } from 'pino';
import { Registry } from 'prom-client';
import type { AppOptions } from '../../../src/webhook/app.ts';
import { pod, SHIM } from '../inject/pods.ts';

export function review(request: object = {}): object {
  const kind = { group: '', version: 'v1', kind: 'Pod' };
  return {
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    request: { uid: 'uid-1', kind, operation: 'CREATE', object: pod(), oldObject: null, ...request },
  };
}

export function appOptions(): AppOptions & { logged: string[] } {
  const logged: string[] = [];
  const log = pino({}, { write: (line) => void logged.push(line) });
  return { shim: SHIM, log, logged, registry: new Registry(), onPodDelete: () => undefined };
}
