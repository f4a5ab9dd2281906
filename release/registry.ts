/** The registry that a release goes to. crane and Helm take their credentials from Docker's config file. */
import { PRODUCT } from '../src/model/names.ts';
import { sign, type Signer } from './cosign.ts';
import type { Image } from './images.ts';
import { complaintOf, run } from './run.ts';

const HOST = /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:\d{1,5})?$/;
const PATH_SEGMENT = /^[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*$/;
const EXAMPLE = 'such as registry.example.com/platform';

/** Gives HOST[:PORT][/PATH]. No message repeats the text, which may hold a password. */
export function parseRegistry(text: string | undefined): string {
  if (!text) throw new Error(`Say where to push, with --registry HOST/PATH, ${EXAMPLE}.`);
  const refuse = (why: string): never => {
    throw new Error(`--registry ${why}. Give HOST/PATH, ${EXAMPLE}.`);
  };
  if (text.includes('://')) refuse('takes no scheme');
  if (/@|\/.*:/.test(text)) refuse('takes no user, tag or digest');
  const [first = '', ...path] = text.replace(/\/+$/, '').split('/');
  // Capitals mean nothing in a host's name, but no repository can have them.
  const host = first.toLowerCase();
  if (path.some((segment) => /[A-Z]/.test(segment))) refuse('must have its path in lower case');
  if (!HOST.test(host)) refuse('does not start with a host');
  if (!path.every((segment) => PATH_SEGMENT.test(segment)))
    refuse('has a part in its path that is not letters and digits, joined by . _ or -');
  // Tools take any other first word for an account on Docker Hub.
  if (!/[.:]/.test(host)) refuse('must start with a host that has a dot or a port');
  return [host, ...path].join('/');
}

export const imageRepository = (registry: string): string => `${registry}/${PRODUCT}`;
export const chartRepository = (registry: string): string => `${registry}/charts/${PRODUCT}`;
export const referenceOf = (registry: string, { tag, digest }: Image): string =>
  `${imageRepository(registry)}:${tag}@${digest}`;

/** The digest that a tag has now. Only the registry's own word counts as there being no such tag. */
export async function publishedDigest(reference: string): Promise<string | undefined> {
  try {
    return (await run('crane', ['digest', reference])).trim();
  } catch (cause) {
    const complaint = errorOf(cause);
    if (/\/manifests\/\S+ (MANIFEST_UNKNOWN|NAME_UNKNOWN|NOT_FOUND)\b/.test(complaint)) return undefined;
    throw new Error(`Cannot tell whether ${reference} is already published: ${complaint}`, { cause });
  }
}

/** crane's earlier lines are its progress. */
const errorOf = (error: unknown): string => complaintOf(error).replace(/^[^]*?^Error: /m, '');

/** Nodes do not pull a tag again, so one that moved would mean different code on different nodes. */
export async function refuseToMoveTag(registry: string, image: Pick<Image, 'tag' | 'digest'>): Promise<void> {
  const reference = `${imageRepository(registry)}:${image.tag}`;
  const published = await publishedDigest(reference);
  if (published && published !== image.digest)
    throw new Error(`${reference} is already published, with other content. Raise the version.`);
}

async function copy(image: Image, reference: string): Promise<void> {
  try {
    await run('crane', ['copy', `${image.staging}@${image.digest}`, reference]);
  } catch (cause) {
    const [host = ''] = reference.split('/');
    const complaint = errorOf(cause);
    const login = `\nLog in with docker login, or: release/with-tools crane auth login ${host} --username NAME --password-stdin`;
    const advice = /UNAUTHORIZED|DENIED|status code 40[13]/.test(complaint) ? login : '';
    throw new Error(`Cannot push to ${host}: ${complaint}${advice}`, { cause });
  }
}

/** The tags come last, since some registries deny a look-up in a repository that does not exist yet. */
export async function pushImages(registry: string, images: Image[], signer?: Signer): Promise<void> {
  const repository = imageRepository(registry);
  for (const image of images) {
    await copy(image, `${repository}@${image.digest}`);
    await refuseToMoveTag(registry, image);
  }
  for (const image of images) {
    if (signer) await sign(signer, `${repository}@${image.digest}`);
    await copy(image, `${repository}:${image.tag}`);
  }
}

/** Gives the chart's reference, by digest. */
export async function pushChart(registry: string, archive: string, version: string): Promise<string> {
  // crane, cosign and containerd do without TLS on loopback. Helm must be told.
  const plain = /^(localhost|127\.0\.0\.1):/.test(registry) ? ['--plain-http'] : [];
  await run('helm', ['push', archive, `oci://${registry}/charts`, ...plain]);
  const digest = await run('crane', ['digest', `${chartRepository(registry)}:${version}`]);
  return `${chartRepository(registry)}@${digest.trim()}`;
}
