/** An SBOM for each kind of artefact, in CycloneDX. */
import { PRODUCT } from '../src/model/names.ts';
import type { Image } from './images.ts';
import { run } from './run.ts';

function syft(source: string, version: string, ...more: string[]): Promise<string> {
  const flags = [`--source-name=${PRODUCT}`, `--source-version=${version}`, '--output=cyclonedx-json'];
  const env = { SYFT_CHECK_FOR_APP_UPDATE: 'false', SYFT_FILE_METADATA_SELECTION: 'none' };
  return run('syft', ['scan', source, ...flags, ...more], { env });
}

/** What syft finds in one platform's image: conda-forge's and npm's packages, Node, and the shim's Go. */
export const imageSbom = ({ staging, tag }: Image, digest: string): Promise<string> =>
  syft(`registry:${staging}@${digest}`, tag, '--select-catalogers=+conda-meta-cataloger');

/** The dependencies at their locked versions. `npm sbom --omit=dev` would miss those that a test tool needs too. */
export const packageSbom = (version: string): Promise<string> => syft('file:package-lock.json', version);

/** A chart holds no packages. What it brings into a cluster is the images, which have SBOMs of their own. */
export function chartSbom(version: string, repository: string, images: Image[]): string {
  const components = images.map(({ tag, digest }) => ({
    type: 'container',
    name: repository,
    version: tag,
    purl: `pkg:oci/${PRODUCT}@${encodeURIComponent(digest)}?repository_url=${encodeURIComponent(repository)}&tag=${tag}`,
    hashes: [{ alg: 'SHA-256', content: digest.replace('sha256:', '') }],
  }));
  const metadata = { component: { type: 'application', name: PRODUCT, version } };
  return JSON.stringify({ bomFormat: 'CycloneDX', specVersion: '1.6', version: 1, metadata, components });
}
