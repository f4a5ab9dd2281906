/** Pods as admission sees them, for the tests of injection. */
import jsonPatch from 'fast-json-patch';
import type { PatchOperation } from '../../../src/inject/rules/patch.ts';
import type { PodTemplate, StringMap } from '../../../src/model/kubernetes.ts';

export const SHIM = { image: 'example.com/lease-handoff:1', pullPolicy: 'IfNotPresent' };
export const TOKEN_MOUNT = { name: 'token', mountPath: '/var/run/secrets/kubernetes.io/serviceaccount' };
export const TOKEN_VOLUME = {
  name: 'token',
  projected: { sources: [{ serviceAccountToken: { path: 'token' } }] },
};

/** A copy in which no two parts are one object. */
export function asJson<T>(value: T): T {
  return JSON.parse(JSON.stringify(value)) as T;
}

export function container(name: string, fields: object = {}): object {
  return { name, image: 'app', volumeMounts: [TOKEN_MOUNT], ...fields };
}

export function pod(spec: object = {}, annotations?: StringMap, mode = 'pre-stop'): PodTemplate {
  return asJson({
    metadata: { generateName: 'app-', labels: { 'lease-handoff.io/election': mode }, annotations },
    spec: { containers: [container('app')], volumes: [TOKEN_VOLUME], ...spec },
  }) as PodTemplate;
}

/** By another implementation than ours, which refuses a patch that does not apply. */
export function patched<T>(target: T, patch: PatchOperation[]): T {
  return jsonPatch.applyPatch(asJson(target), asJson(patch), true).newDocument;
}
