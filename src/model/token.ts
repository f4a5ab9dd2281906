import type { Container, PodSpec, SecretSource, Volume } from './kubernetes.ts';

const TOKEN_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';
const TOKEN_PATHS = [TOKEN_FOLDER, `${TOKEN_FOLDER}/`, `${TOKEN_FOLDER}/token`];

/**
 * Whether the container gets a token that is bound to its pod, which is what the fence matches. A token
 * from a Secret names no pod, and an emptyDir at that path is a common way to hide the token.
 *
 * At admission the mount tells, since the service account too can switch the token off. Offline, the
 * automatic mount is still to come.
 */
export function hasToken(container: Container, spec: PodSpec, offline: boolean): boolean {
  const mount = tokenMount(container);
  if (!mount) return offline && spec.automountServiceAccountToken !== false;
  const volume = spec.volumes?.find(({ name }) => name === mount.name);
  return volume !== undefined && projectsToken(volume);
}

/** Whether, in any of these containers, a Secret lies where clients look for the token. */
export function hasSecretToken(containers: Container[], { volumes }: PodSpec): boolean {
  const mounted = new Set(containers.map((container) => tokenMount(container)?.name));
  return (volumes ?? []).some((volume) => mounted.has(volume.name) && isSecretToken(volume));
}

function isSecretToken(volume: Volume): boolean {
  return secretsOf(volume).length > 0 && !projectsToken(volume);
}

function projectsToken({ projected }: Volume): boolean {
  return projected?.sources?.some((source) => source.serviceAccountToken) ?? false;
}

export function secretsOf({ secret, projected }: Volume): SecretSource[] {
  if (secret) return [{ name: secret.secretName, items: secret.items }];
  return (projected?.sources ?? []).flatMap((source) => source.secret ?? []);
}

function tokenMount({ volumeMounts }: Container): { name: string } | undefined {
  return volumeMounts?.find(({ mountPath }) => TOKEN_PATHS.includes(mountPath));
}
