/** Manifests in the kubelet's folder. */
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { api, path } from './api.ts';
import { labPath, type Json } from './settings.ts';

const fileOf = ({ metadata }: Json): string => `${metadata.namespace}.${metadata.name}.json`;

/** Adds or replaces a static pod. Its mirror is named `<name>-node-1`. */
export function writeStaticPod(pod: Json): void {
  // Renamed into place, so that the kubelet never reads half of it.
  writeFileSync(labPath(fileOf(pod)), JSON.stringify(pod));
  renameSync(labPath(fileOf(pod)), labPath('static-pods', fileOf(pod)));
}

export function removeStaticPod(pod: Json): void {
  rmSync(labPath('static-pods', fileOf(pod)), { force: true });
}

/** A static pod may name no service account. This mounts a token of the one it names from the host instead. */
export async function withHostToken(pod: Json): Promise<Json> {
  const { namespace } = pod.metadata;
  const { serviceAccountName, ...spec } = structuredClone(pod.spec);
  const request = `${path('serviceaccounts', namespace, serviceAccountName)}/token`;
  const { status } = await api.call('POST', request, { body: { spec: { expirationSeconds: 86_400 } } });

  const folder = labPath('tokens', `${namespace}.${serviceAccountName}`);
  mkdirSync(folder, { recursive: true });
  const files = { token: status.token, namespace, 'ca.crt': readFileSync(labPath('pki/ca.crt')) };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);

  (spec.volumes ??= []).push({ name: 'token', hostPath: { path: folder } });
  for (const container of spec.containers) {
    (container.volumeMounts ??= []).push({
      name: 'token',
      mountPath: '/var/run/secrets/kubernetes.io/serviceaccount',
    });
  }
  return { ...pod, spec };
}
