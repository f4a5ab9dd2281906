/** `npm run release` from a fresh clone to a real registry, and what a user then does with the result. The cases run in order. */
import assert from 'node:assert/strict';
import {
  appendFileSync,
  mkdirSync,
  mkdtempDisposableSync,
  readFileSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { readPins } from '../../release/base.ts';
import { ARCHITECTURES, HOST_ARCHITECTURE, SHIM } from '../../release/layers.ts';
import { refuseToMoveTag } from '../../release/registry.ts';
import { VERSION } from '../../src/version.ts';
import { commitCopy, git } from '../lab/checkout.ts';
import {
  api,
  assertReleasedBeforeSigterm,
  cluster,
  deletePod,
  exec,
  type Json,
  labTest,
  path,
  PRODUCT,
  product,
  type Scene,
  until,
} from '../lab/index.ts';
import { debianProgram } from './debian-program.ts';
import { type Registry, startRegistry } from './registry.ts';

const folder = mkdtempDisposableSync(join(tmpdir(), 'release-'));
const inFolder = (...parts: string[]) => join(folder.path, ...parts);
const clone = inFolder('clone');
const open = await startRegistry(inFolder('open'));
const locked = await startRegistry(inFolder('locked'), { login: true });
after(async () => {
  await product.uninstall().finally(() => [open, locked].forEach((registry) => registry.stop()));
  folder.remove();
});

// No tool may see the user's own logins or key.
Object.assign(process.env, { DOCKER_CONFIG: folder.path, COSIGN_PASSWORD: 'throwaway' });
delete process.env.COSIGN_KEY;
writeFileSync(inFolder('config.json'), locked.dockerConfig);

// cosign verifies on the lab's network, which has no route to any other service.
const cosign = (...args: string[]) => cluster.run(['cosign', ...args], { cwd: folder.path });
const verify = (command: string, ...args: string[]) =>
  cosign(command, '--key=ours.pub', '--insecure-ignore-tlog', ...args);
const crane = async (...args: string[]) => (await exec('crane', args)).trim();
for (const name of ['ours', 'other']) await cosign('generate-key-pair', `--output-key-prefix=${name}`);
await commitCopy(clone);

const release = (args: string[], env = {}) =>
  exec('npm', ['run', '--silent', 'release', '--', ...args], { cwd: clone, env });
const KEY = ['--key', inFolder('ours.key')];
const to = ({ host }: Registry) => ['--registry', `${host}/platform`];
const imageIn = ({ host }: Registry, tag: string) => `${host}/platform/lease-handoff:${tag}`;
const chartIn = ({ host }: Registry) => `${host}/platform/charts/lease-handoff`;
const TAGS = [VERSION, `${VERSION}-shim`];
const digestsIn = (registry: Registry) =>
  Promise.all(TAGS.map((tag) => crane('digest', imageIn(registry, tag))));
const output = (name: string) => join(clone, 'target/release', name);
const PACKAGE = output(`lease-handoff-${VERSION}.tgz`);

test('bad input is refused, and nothing is pushed', async () => {
  await assert.rejects(release(KEY), { stderr: /Say where to push/ });
  await assert.rejects(release([...KEY, '--registry', `http://${open.host}`]), { stderr: /no scheme/ });
  await assert.rejects(release(to(open)), { stderr: /Say how to sign/ });

  await git(clone, 'tag', 'v9.9.9');
  await assert.rejects(release([...KEY, ...to(open)]), { stderr: /tag says 9\.9\.9/ });
  await git(clone, 'tag', '--delete', 'v9.9.9');

  appendFileSync(join(clone, 'README.md'), 'More.\n');
  await assert.rejects(release([...KEY, ...to(open)]), { stderr: /Commit or remove.*README\.md/s });
  await git(clone, 'restore', '.');

  await assert.rejects(release([...KEY, ...to(open)], { COSIGN_PASSWORD: 'wrong' }), { stderr: /decrypt/ });
  assert.deepEqual(await open.repositories(), []);
});

test('one command publishes the images and the chart, and prints their digests', async () => {
  const printed = await release([...KEY, ...to(open)]);
  const [controller, shim] = await digestsIn(open);
  assert.deepEqual(printed.trim().split('\n'), [
    PACKAGE,
    `${imageIn(open, TAGS[1])}@${shim}`,
    `${imageIn(open, TAGS[0])}@${controller}`,
    `oci://${chartIn(open)}@${await crane('digest', `${chartIn(open)}:${VERSION}`)}`,
  ]);
  for (const tag of TAGS) await crane('validate', '--remote', imageIn(open, tag));
});

const platformImage = (tag: string, architecture: string) =>
  crane('digest', '--full-ref', `--platform=linux/${architecture}`, imageIn(open, tag));

test('everything is signed with the key, and with no other', async () => {
  const platforms = TAGS.flatMap((tag) =>
    ARCHITECTURES.map((architecture) => platformImage(tag, architecture)),
  );
  const references = [...TAGS.map((tag) => imageIn(open, tag)), `${chartIn(open)}:${VERSION}`];
  for (const reference of [...references, ...(await Promise.all(platforms))]) {
    // An attestation alone would pass `verify`, so look for the signature.
    assert.match(await verify('verify', reference), /sigstore\.dev\/cosign\/sign\/v1/, reference);
    await assert.rejects(verify('verify', '--key=other.pub', reference), { stderr: /no matching/ });
  }
  for (const file of [PACKAGE, output(`npm-${VERSION}.cdx.json`)]) {
    const bundle = `${file}.sigstore.json`;
    await verify('verify-blob', `--bundle=${bundle}`, file);
    await assert.rejects(verify('verify-blob', `--bundle=${bundle}`, join(clone, 'LICENSE')));
    assert.equal(JSON.parse(readFileSync(bundle, 'utf8')).verificationMaterial.tlogEntries, undefined);
  }
});

async function attested(reference: string): Promise<Json[]> {
  const { payload } = JSON.parse(await verify('verify-attestation', '--type=cyclonedx', reference));
  return JSON.parse(Buffer.from(payload, 'base64').toString()).predicate.components;
}

test('each SBOM lists what its artefact holds', async () => {
  const names = (components: Json[], ...wanted: string[]) =>
    wanted.filter((name) => components.some((component) => component.name === name));
  const { packages } = JSON.parse(readFileSync(join(clone, 'package-lock.json'), 'utf8'));
  const dependencies = Object.keys(packages)
    .filter((folder) => folder && !packages[folder].dev)
    .map((folder) => folder.split('node_modules/').at(-1)!);
  const all = ['libstdcxx', 'stdlib', ...dependencies];
  const pins = await readPins();
  for (const architecture of ARCHITECTURES) {
    const [controller, shim] = await Promise.all(
      TAGS.map((tag) => platformImage(tag, architecture).then(attested)),
    );
    assert.deepEqual(names(controller, ...all, 'typescript'), all);
    const base = Object.keys(pins[architecture].conda).map((spec) => spec.split('=')[0]);
    assert.deepEqual(names(controller, ...base), base);
    assert.match(controller.find(({ name }) => /^node(js)?$/.test(name)).version, /^24\./);
    assert.deepEqual(names(shim, ...all), ['stdlib']);
  }
  const images = await attested(`${chartIn(open)}:${VERSION}`);
  assert.deepEqual(
    images.map(({ hashes }) => `sha256:${hashes[0].content}`).reverse(),
    await digestsIn(open),
  );
  const { components } = JSON.parse(readFileSync(output(`npm-${VERSION}.cdx.json`), 'utf8'));
  assert.deepEqual(names(components, ...dependencies, 'typescript'), dependencies);
});

test('the npm package installs and runs, and injects the published shim', async () => {
  await exec('npm', [
    'install',
    '--global',
    `--prefix=${inFolder('npm')}`,
    '--prefer-offline',
    '--no-audit',
    PACKAGE,
  ]);
  assert.equal((await exec(inFolder('npm/bin/lease-handoff'), ['--version'])).trim(), VERSION);
  const [, shim] = await digestsIn(open);
  const help = await exec(inFolder('npm/bin/lease-handoff'), ['inject', '--help']);
  assert.ok(help.includes(`${imageIn(open, TAGS[1])}@${shim}`), help);
});

test('the images of the other architecture run, under QEMU', async () => {
  const [architecture, cpu] = HOST_ARCHITECTURE === 'amd64' ? ['arm64', 'aarch64'] : ['amd64', 'x86_64'];
  const qemu = await debianProgram('qemu-user-static', `qemu-${cpu}-static`);
  const [controller, shim] = TAGS.map((tag) => inFolder(`rootfs-${tag}`));
  for (const [index, rootfs] of [controller, shim].entries()) {
    mkdirSync(rootfs);
    await crane('export', await platformImage(TAGS[index], architecture), `${rootfs}.tar`);
    await exec('tar', ['--extract', '--file', `${rootfs}.tar`, '--directory', rootfs]);
  }
  // That loads every module of the controller, and uses OpenSSL.
  const main = [join(controller, 'usr/bin/node'), join(controller, 'app/dist/cli/main.js')];
  await exec(qemu, ['-L', controller, ...main, 'certs', '--out', inFolder('tls')]);
  assert.match(readFileSync(inFolder('tls/tls.crt'), 'utf8'), /BEGIN CERTIFICATE/);
  await exec(qemu, [join(shim, 'shim'), 'install', inFolder('installed')]);
  assert.equal(statSync(inFolder('installed')).size, statSync(join(shim, SHIM)).size);
});

async function install(registry: Registry, values: Json = {}, wait = true): Promise<void> {
  const published = [`oci://${chartIn(registry)}`, `--version=${VERSION}`, '--plain-http'];
  await product.install(values, { published, wait });
}

/** A handover by the hook, with a controller and a shim that the kubelet has pulled from there by digest. */
async function assertHandsOver({ deploy, history }: Scene, registry: Registry): Promise<void> {
  const web = await deploy({ mode: 'pre-stop', drain: 2 });
  const { leader } = await web.settled();
  const [controller, shim] = await digestsIn(registry);
  const assertRuns = ({ image }: Json, { imageID }: Json, tag: string, digest: string) => {
    assert.equal(image, `${imageIn(registry, tag)}@${digest}`);
    assert.equal(imageID.split('@')[1], digest);
  };
  for (const { spec, status } of await product.pods())
    assertRuns(spec.containers[0], status.containerStatuses[0], TAGS[0], controller);
  assertRuns(leader.spec.initContainers[0], leader.status.initContainerStatuses[0], TAGS[1], shim);

  await deletePod(leader);
  await assertReleasedBeforeSigterm(history, leader);
  await web.successor(leader);
  await web.gone(leader);
  await history.assertOneWriter();
}

labTest('the published chart installs with no word about images, and a leader hands over', async (scene) => {
  await product.uninstall();
  await install(open);
  await assertHandsOver(scene, open);
});

test('a second release of the commit, to a registry with a login, has the same images', async () => {
  await release(to(locked), { COSIGN_KEY: inFolder('ours.key') });
  assert.deepEqual(await digestsIn(locked), await digestsIn(open));
  await verify('verify', imageIn(locked, VERSION));
});

labTest('that registry takes a pull secret for the controller, and one for hooked pods', async (scene) => {
  const refused = (namespace: string) =>
    until(`a pull in ${namespace} to be refused`, async () =>
      (await api.list(path('events', namespace))).some(
        ({ message }) =>
          message.includes(locked.host) && /no basic auth credentials|401 Unauthorized/.test(message),
      ),
    );
  const addSecret = (namespace: string) =>
    api.apply({
      apiVersion: 'v1',
      kind: 'Secret',
      type: 'kubernetes.io/dockerconfigjson',
      metadata: { name: 'pull', namespace },
      data: { '.dockerconfigjson': btoa(locked.dockerConfig) },
    });

  await product.uninstall();
  await install(locked, {}, false);
  await refused(PRODUCT);

  await Promise.all([PRODUCT, scene.namespace].map(addSecret));
  // The controller's pods bring the shim's image to this node. With Always, a hooked pod must still log in.
  await install(locked, {
    imagePullSecrets: [{ name: 'pull' }],
    shim: { pullSecrets: ['pull'], pullPolicy: 'Always' },
  });
  await assertHandsOver(scene, locked);

  const without = await scene.addNamespace();
  await scene.deploy({ namespace: without, mode: 'pre-stop', replicas: 1 });
  await refused(without);
});

test('a published tag may be pushed again, but not moved', async () => {
  const [controller, shim] = await digestsIn(open);
  const push = (digest: string) => refuseToMoveTag(`${open.host}/platform`, { tag: VERSION, digest });
  await push(controller);
  await assert.rejects(push(shim), /already published.*Raise the version/);
});
