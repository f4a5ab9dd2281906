/** The registry that a release goes to. crane and Helm take their credentials from Docker's config file. */
import { PRODUCT } from '../src/model/names.ts';
import type { Image } from './images.ts';
import { run } from './run.ts';

const HOST = /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:\d{1,5})?$/;
const PATH_SEGMENT = /^[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*$/;
const EXAMPLE = 'such as registry.example.com/platform';

/** Gives HOST[:PORT][/PATH]. */
export function parseRegistry(text: string | undefined): string {
  if (!text) throw new Error(`Say where to push, with --registry HOST/PATH, ${EXAMPLE}.`);
  if (text.includes('://')) throw new Error(`--registry takes no scheme. Give HOST/PATH, ${EXAMPLE}.`);
  const registry = text.replace(/\/$/, '');
  const [host = '', ...path] = registry.split('/');
  if (!HOST.test(host) || !path.every((segment) => PATH_SEGMENT.test(segment)))
    throw new Error(`--registry must be HOST/PATH in lower case, with no user, tag or digest, ${EXAMPLE}.`);
  // Tools take any other first word for an account on Docker Hub.
  if (!/[.:]/.test(host))
    throw new Error(`--registry must start with a host that has a dot or a port, ${EXAMPLE}.`);
  return registry;
}

export const imageRepository = (registry: string): string => `${registry}/${PRODUCT}`;
export const chartRepository = (registry: string): string => `${registry}/charts/${PRODUCT}`;

/** The digest that a tag has now, if any. */
export async function publishedDigest(reference: string): Promise<string | undefined> {
  try {
    return (await run('crane', ['digest', reference])).trim();
  } catch (error) {
    // Some registries deny access to a repository that does not exist yet. If the login is wrong, the push says so.
    if (/MANIFEST_UNKNOWN|NAME_UNKNOWN|NOT_FOUND|DENIED|UNAUTHORIZED/.test((error as Error).message))
      return undefined;
    throw error;
  }
}

/** Nodes do not pull a tag again, so one that moved would mean different code on different nodes. */
export async function refuseToMoveTag(registry: string, image: Pick<Image, 'tag' | 'digest'>): Promise<void> {
  const reference = `${imageRepository(registry)}:${image.tag}`;
  const published = await publishedDigest(reference);
  if (published && published !== image.digest)
    throw new Error(`${reference} is already published, with other content. Raise the version.`);
}

export async function pushImage(registry: string, image: Image): Promise<void> {
  const reference = `${imageRepository(registry)}:${image.tag}`;
  await run('crane', ['copy', `${image.staging}@${image.digest}`, reference]);
  const published = await publishedDigest(reference);
  if (published !== image.digest)
    throw new Error(`${reference} has the digest ${String(published)}, but the chart pins ${image.digest}.`);
}

/** Gives the chart's reference, by digest. */
export async function pushChart(registry: string, archive: string, version: string): Promise<string> {
  // crane, cosign and containerd do without TLS on loopback. Helm must be told.
  const plain = /^(localhost|127\.0\.0\.1):/.test(registry) ? ['--plain-http'] : [];
  await run('helm', ['push', archive, `oci://${registry}/charts`, ...plain]);
  const digest = await run('crane', ['digest', `${chartRepository(registry)}:${version}`]);
  return `${chartRepository(registry)}@${digest.trim()}`;
}
