/** `npm run deploy`: from the working tree to a checked install. The cluster changes only once the images are pushed. */
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ELECTION_LABEL, PRODUCT } from '../../src/model/names.ts';
import { VERSION } from '../../src/version.ts';
import { buildChart, type Pins, pinsOf, shimImageOf } from '../chart.ts';
import { chooseSigner, type Signer, tryKey } from '../cosign.ts';
import { buildImages, saveImage } from '../images.ts';
import { ARCHITECTURES, HOST_ARCHITECTURE } from '../layers.ts';
import { imageRepository, parseRegistry, pushImages, referenceOf } from '../registry.ts';
import { ROOT, scratch, USERS_FOLDER } from '../run.ts';
import { startStaging } from '../staging.ts';
import { type Certificate, chooseCertificate, storeCertificate } from './certificate.ts';
import { checkAfter, checkBefore, quote, writeCli } from './cli.ts';
import { showEventsDuring } from './events.ts';
import { type Flags, parseFlags } from './flags.ts';
import { mergeValues, readEarlier, render, upgrade } from './helm.ts';
import { findTarget, type Target } from './target.ts';
import { keepValues } from './values.ts';

/** In the clone, where the CLI finds the npm packages. */
const OUT = join(ROOT, 'target/deploy');
const ARCHIVES = { controller: join(OUT, 'controller.tar'), shim: join(OUT, 'shim.tar') };
const SAVED_TAG = join(OUT, 'tag');
/** No registry can have this name, so a node that lacks an archive's image pulls nobody else's. */
const NO_REGISTRY = 'local.invalid';

const source = { version: VERSION };

/** For both architectures, since a node of the other may join later, and no hooked pod could start there. */
async function push(registry: string, signer?: Signer): Promise<Pins> {
  using staging = await startStaging();
  const images = await buildImages({ source, architectures: ARCHITECTURES }, staging.repository);
  console.error(`Pushing${signer ? ' and signing' : ''} the images`);
  await pushImages(registry, [images.shim, images.controller], signer);
  for (const image of [images.shim, images.controller]) console.error(`  ${referenceOf(registry, image)}`);
  return pinsOf(registry, images);
}

/** For this machine's architecture, which a local cluster shares. */
async function save(): Promise<Pins> {
  using staging = await startStaging();
  const images = await buildImages({ source, architectures: [HOST_ARCHITECTURE] }, staging.repository);
  for (const name of ['controller', 'shim'] as const)
    await saveImage(images[name], `${imageRepository(NO_REGISTRY)}:${images[name].tag}`, ARCHIVES[name]);
  await writeFile(SAVED_TAG, images.controller.tag);
  return { registry: NO_REGISTRY, tag: images.controller.tag };
}

/** The tag follows the content, so the nodes lack the images of a tree that has changed since they were loaded. */
async function confirmLoaded(): Promise<Pins> {
  const saved = await readFile(SAVED_TAG, 'utf8').catch(() => undefined);
  const pins = await save();
  if (pins.tag === saved) return pins;
  explainArchives();
  throw new Error('The archives were not those of this working tree. Load the new ones first.');
}

function explainArchives(): void {
  const files = Object.values(ARCHIVES).map(quote).join(' ');
  const again = process.argv.slice(2).filter((word) => word !== '--loaded');
  console.log(`
The images are in archives, and no cluster was changed. Load them with one of these:

  kind load image-archive ${files}
  minikube image load ${files}
  k3d image import ${files}

Then install them:

  npm run deploy -- ${['--loaded', ...again].map(quote).join(' ')}`);
}

interface Plan {
  certificate: Certificate;
  rollBack: boolean;
}

/** Writes the values to install with, and nothing in the cluster. */
async function plan(target: Target, flags: Flags, registry: string, valuesFile: string): Promise<Plan> {
  const earlier = await readEarlier(target);
  const { kept, dropped } = keepValues(earlier.values, earlier.registry === registry);
  if (dropped.length > 0)
    console.error(`Dropping the values that name the old images: ${dropped.join(', ')}`);
  const values = await mergeValues(target, kept, flags.values);
  const certificate = await chooseCertificate(target, values, earlier.values);
  await writeFile(valuesFile, JSON.stringify({ ...values, tls: certificate.tls }));
  return { certificate, rollBack: earlier.hasWorked };
}

async function install(
  target: Target,
  flags: Flags,
  registry: string,
  build: () => Promise<Pins>,
): Promise<void> {
  await using work = await scratch();
  const valuesFile = join(work.path, 'values.json');
  console.error('Checking the cluster and the values');
  await plan(target, flags, registry, valuesFile);
  await checkBefore(target, await render(target, valuesFile));

  const pins = await build();
  const chart = await buildChart({ ...source, time: new Date(0) }, pins, work.path);
  const bin = await writeCli(OUT, shimImageOf(pins));

  // Anew, since the install's values may have changed during the build.
  const { certificate, rollBack } = await plan(target, flags, registry, valuesFile);
  console.error(`The webhook's certificate: ${certificate.description}`);
  console.error(`${target.isNew ? 'Installing in' : 'Upgrading in'} ${target.description}`);
  await storeCertificate(target, certificate);
  await showEventsDuring(target, () =>
    upgrade(target, { chart, valuesFile, timeout: flags.timeout, rollBack }),
  );
  checkAfter(target, bin);
  console.log(`
Give your controller's pod template the label ${ELECTION_LABEL}: enabled. This lists the candidates:

  export PATH=${quote(bin)}:"$PATH"
  ${PRODUCT} status -A`);
}

async function deploy(flags: Flags): Promise<void> {
  const registry = flags.registry === undefined ? undefined : parseRegistry(flags.registry);
  if (flags.key && !registry) throw new Error('--key needs --registry, which holds the signatures.');
  await mkdir(OUT, { recursive: true });
  if (!registry && !flags.loaded) {
    // npm keeps a --registry for itself that comes before the two dashes.
    console.error('No --registry came after "--", so this only writes archives.');
    await save();
    explainArchives();
    return;
  }
  const hasKey = registry && (flags.key ?? process.env.COSIGN_KEY);
  const signer = hasKey ? chooseSigner(flags, process.env, USERS_FOLDER) : undefined;
  if (signer) await tryKey(signer);

  const target = await findTarget(flags);
  console.error(`This will ${target.isNew ? 'install in' : 'upgrade the install in'} ${target.description}.`);
  try {
    await install(
      target,
      flags,
      registry ?? NO_REGISTRY,
      registry ? () => push(registry, signer) : confirmLoaded,
    );
  } finally {
    target.api.close();
  }
}

try {
  // The path of a kubeconfig starts there too.
  process.chdir(USERS_FOLDER);
  await deploy(parseFlags());
} catch (error) {
  console.error(`deploy: ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
}
