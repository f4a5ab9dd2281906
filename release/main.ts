/** `npm run release`: builds everything, and only then pushes and signs it. */
import { mkdir, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { Command } from 'commander';
import { buildChart, pinsOf, shimImageOf } from './chart.ts';
import { attestSbom, chooseSigner, keyOption, sign, type Signer, signFile, tryKey } from './cosign.ts';
import { buildImages, type Image } from './images.ts';
import { ARCHITECTURES } from './layers.ts';
import { buildPackage } from './package.ts';
import { APP_LAYER, folderOf } from './recipes.ts';
import { imageRepository, parseRegistry, pushChart, pushImages, referenceOf } from './registry.ts';
import { ROOT, scratch, USERS_FOLDER } from './run.ts';
import { chartSbom, imageSbom, packageSbom } from './sbom.ts';
import { readSource, type Source } from './source.ts';
import { startStaging } from './staging.ts';

interface Release {
  source: Source;
  registry: string;
  signer: Signer;
  out: string;
}

/** The strings are paths. */
interface Artefacts {
  images: Image[];
  /** One for each platform of each image. */
  imageSboms: { digest: string; sbom: string }[];
  chart: { archive: string; sbom: string };
  npm: { archive: string; sbom: string };
}

async function build({ source, registry, out }: Release, work: string, staging: string): Promise<Artefacts> {
  const save = async (name: string, sbom: string): Promise<string> => {
    await writeFile(join(out, `${name}.cdx.json`), sbom);
    return join(out, `${name}.cdx.json`);
  };
  // A cache of its own, so that what is signed owes nothing to an earlier build.
  const { controller, shim } = await buildImages(
    { source, architectures: ARCHITECTURES, cache: work },
    staging,
  );
  const pins = pinsOf(registry, { controller, shim });
  const images = [shim, controller];

  console.error('Building the chart, the npm package and the SBOMs');
  const imageSboms = [];
  for (const image of images) {
    for (const { architecture, digest } of image.platforms) {
      const name = `image-${image.tag}-${architecture}`;
      imageSboms.push({ digest, sbom: await save(name, await imageSbom(image, digest)) });
    }
  }
  const chart = {
    archive: await buildChart(source, pins, work),
    sbom: await save(`chart-${source.version}`, chartSbom(source.version, imageRepository(registry), images)),
  };
  const npm = {
    archive: await buildPackage(await folderOf(APP_LAYER, work), out, shimImageOf(pins)),
    sbom: await save(`npm-${source.version}`, await packageSbom(source.version)),
  };
  return { images, imageSboms, chart, npm };
}

async function publish({ source, registry, signer }: Release, artefacts: Artefacts): Promise<void> {
  const { images, imageSboms, chart, npm } = artefacts;
  // The files come first, so that a signer that does not work stops the release before a push.
  console.error('Signing and pushing');
  for (const file of [npm.archive, npm.sbom]) await signFile(signer, file);
  console.log(npm.archive);

  const repository = imageRepository(registry);
  await pushImages(registry, images, signer);
  for (const image of images) console.log(referenceOf(registry, image));
  for (const { digest, sbom } of imageSboms) await attestSbom(signer, `${repository}@${digest}`, sbom);

  // The chart comes last, so that nobody installs it before its images are there.
  const reference = await pushChart(registry, chart.archive, source.version);
  await sign(signer, reference);
  await attestSbom(signer, reference, chart.sbom);
  console.log(`oci://${reference}`);
}

const flags = new Command('npm run release --')
  .description('Builds, pushes and signs the images and the chart, and builds and signs the npm package.')
  .option('--registry <host/path>', 'where to push, such as registry.example.com/platform')
  .addOption(keyOption())
  .option('--keyless', "sign with an OIDC identity, which is recorded in Sigstore's public log")
  .option('--out <folder>', 'for the npm package and the SBOMs', join(ROOT, 'target/release'))
  .showHelpAfterError('(add --help for usage)')
  .parse()
  .opts<{ registry?: string; key?: string; keyless?: boolean; out: string }>();

try {
  const release = {
    registry: parseRegistry(flags.registry),
    signer: chooseSigner(flags, process.env, USERS_FOLDER),
    source: await readSource(ROOT),
    out: resolve(USERS_FOLDER, flags.out),
  };
  await tryKey(release.signer);
  await mkdir(release.out, { recursive: true });
  await using work = await scratch();
  using staging = await startStaging();
  await publish(release, await build(release, work.path, staging.repository));
} catch (error) {
  console.error(`release: ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
}
