/** `npm run deploy` from a fresh clone, as the README has it. The cases run in order. */
import assert from 'node:assert/strict';
import { appendFileSync, mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test, type TestContext } from 'node:test';
import { parse } from 'yaml';
import { installCertManager } from '../field/controllers/cert-manager.ts';
import { commitCopy } from '../lab/checkout.ts';
import { Handover } from '../lab/handover.ts';
import {
  api,
  buildRelease,
  cluster,
  exec,
  hasCommit,
  helm,
  type Json,
  kubectl,
  labTest,
  path,
  PRODUCT,
  product,
  type Scene,
  until,
} from '../lab/index.ts';
import { startRegistry } from './registry.ts';
import { portOf, relayIntoLab } from './relay.ts';

const SLOW = { timeout: 1_200_000 };
const folder = mkdtempDisposableSync(join(tmpdir(), 'deploy-'));
const inFolder = (...parts: string[]) => join(folder.path, ...parts);
const clone = inFolder('clone');
const registry = await startRegistry(inFolder('open'));
const locked = await startRegistry(inFolder('locked'), { login: true });
const REGISTRY = `${registry.host}/platform`;
const CLI = join(clone, 'target/deploy/bin/lease-handoff');

const kubeconfig = parse(await kubectl(['config', 'view', '--flatten']));
const { cluster: lab } = kubeconfig.clusters[0];
const server = new URL(lab.server);
const relay = await relayIntoLab(server);
Object.assign(lab, { server: `https://127.0.0.1:${portOf(relay)}`, 'tls-server-name': 'kubernetes' });
writeFileSync(inFolder('kubeconfig'), JSON.stringify(kubeconfig));

// No tool may see the user's own cluster, logins or key.
Object.assign(process.env, { DOCKER_CONFIG: folder.path, KUBECONFIG: inFolder('kubeconfig') });
delete process.env.COSIGN_KEY;
await commitCopy(clone);

async function removeProduct(): Promise<void> {
  const namespace = path('namespaces', '', PRODUCT);
  await product.uninstall();
  await api.delete(namespace);
  await until('the namespace to go', async () => !(await api.find(namespace)), SLOW);
}

after(async () => {
  await removeProduct().finally(() => [registry.stop(), locked.stop(), relay.close()]);
  folder.remove();
});

/** Runs a command line in the clone, and gives all that it prints. */
const shell = (line: string, env = {}) => exec('sh', ['-c', `exec 2>&1; ${line}`], { cwd: clone, env });
const README = /npm run deploy -- --registry/.exec(readFileSync(join(clone, 'README.md'), 'utf8'))?.[0];
const deploy = (flags = '', env = {}) => shell(`${README} ${REGISTRY} ${flags}`, env);

/** The process of that name below this one. */
async function descendant(pid: string, name: string): Promise<number> {
  const children = async (...more: string[]) => (await exec('pgrep', ['-P', pid, ...more])).trim();
  return children('-x', name).then(Number, async () =>
    descendant((await children()).replaceAll('\n', ','), name),
  );
}

const values = async () => JSON.parse(await helm(['get', 'values', PRODUCT, '-n', PRODUCT, '--output=json']));
const secret = () => api.get(path('secrets', PRODUCT, `${PRODUCT}-tls`));
const replicas = async () => (await product.pods()).filter(({ metadata }) => !metadata.deletionTimestamp);
const names = async () => (await replicas()).map(({ metadata }) => metadata.name).sort();
const images = async () => [...new Set((await replicas()).map(({ spec }) => spec.containers[0].image))];
const shimImage = async () =>
  JSON.parse((await api.get(path('configmaps', PRODUCT, PRODUCT))).data['config.yaml']).shim.image;

/** One replica with the one label is restarted. Its lease lasts 137 s, so only a handover passes in time. */
async function assertHandsOver({ deploy, history }: Scene, t: TestContext): Promise<void> {
  const web = await deploy({ mode: 'enabled', replicas: 1, drain: 0 });
  const { leader } = await web.settled();
  assert.ok(JSON.stringify(leader.spec).includes(await shimImage()));
  const handover = new Handover(history, leader);
  await web.restart();
  await handover.finished();
  assert.ok(handover.offer());
  await history.assertOneWriter();

  const isOurs = ({ metadata }: Json) => JSON.stringify(metadata).includes(web.namespace);
  await until('the handover to be recorded', async () =>
    (await api.list(path('handoverhistories'))).some(isOurs),
  );
  const { from, to } = handover.gap();
  t.diagnostic(`gap: ${to - from} ms\n${await exec(CLI, ['status', '-n', web.namespace])}`);
}

test('bad input and a missing login are named, and the cluster stays as it was', SLOW, async () => {
  await removeProduct();
  const refuses = (running: Promise<string>, stdout: RegExp) => assert.rejects(running, { code: 1, stdout });
  await refuses(shell(`${README} oci://${REGISTRY}`), /--registry takes no scheme/);
  await refuses(deploy('--context nowhere'), /no context "nowhere"/);
  await refuses(deploy('--set replicaz=3'), /^(?!.*Assembling).*replicaz/s);
  await refuses(shell(`${README} ${locked.host}/platform`), /Cannot push to .*crane auth login/s);
  assert.equal(await api.find(path('namespaces', '', PRODUCT)), undefined);
});

labTest('without cert-manager, the command and one label give a handover', SLOW, async (scene, t) => {
  const start = Date.now();
  // Helm alone would obey those variables.
  const printed = await deploy('', { HELM_KUBECONTEXT: 'nowhere', HELM_KUBEASUSER: 'nobody' });
  t.diagnostic(`${printed}It took ${Date.now() - start} ms.`);
  const named = `the context ${kubeconfig['current-context']} (${lab.server}`;
  assert.ok(printed.slice(0, printed.indexOf('Assembling')).includes(named));
  assert.match(printed, /All checks passed/);
  await assertHandsOver(scene, t);
});

test('its CLI injects the shim that was pushed', async () => {
  const metadata = { name: 'web', labels: { 'lease-handoff.io/election': 'enabled' } };
  const pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata,
    spec: { containers: [{ name: 'app', image: 'app' }] },
  };
  const { spec } = parse(await exec(CLI, ['inject', '-'], { input: JSON.stringify(pod) }));
  assert.equal(spec.initContainers[0].image, await shimImage());
  await exec('crane', ['manifest', '--platform=linux/arm64', spec.initContainers[0].image]);
});

test('a second run takes values, restarts no replica, and keeps the certificate', SLOW, async () => {
  const [pods, certificate] = await Promise.all([names(), secret()]);
  writeFileSync(join(clone, 'docs/mine.yaml'), 'webhook: { timeoutSeconds: 7 }');
  await shell(`cd docs && ${README} ${REGISTRY}/ -f mine.yaml --set podDisruptionBudget.enabled=false`);
  assert.deepEqual(await Promise.all([names(), secret()]), [pods, certificate]);
  const { webhooks } = await api.get(path('mutatingwebhookconfigurations', '', PRODUCT));
  assert.equal(webhooks[0].timeoutSeconds, 7);
});

test('a changed tree rolls out, with the values of before, also after a kubectl scale', SLOW, async () => {
  const before = await values();
  await kubectl(['scale', '-n', PRODUCT, `deployment/${PRODUCT}`, '--replicas=1']);
  appendFileSync(join(clone, 'src/version.ts'), "if (process.argv[2] === 'serve') console.log('changed');\n");
  await deploy();
  assert.deepEqual(await values(), before);
  await until(
    'both replicas to run the change',
    async () => (await product.logs()).filter(({ text }) => text === 'changed').length === 2,
  );
});

test('an upgrade that cannot start says why, and is taken back', SLOW, async () => {
  const state = () => Promise.all([names(), values(), shimImage()]);
  const before = await state();
  const flags = `--set registry=${registry.host}/empty --set image.pullPolicy=Always --timeout 40s`;
  await assert.rejects(deploy(flags), { code: 1, stdout: /Failed to pull image.*rolled back/s });
  assert.deepEqual(await state(), before);
});

labTest('without a registry, archives are loaded and then installed', SLOW, async (scene, t) => {
  const printed = await shell('npm run deploy', { KUBECONFIG: inFolder('none') });
  const archives = /kind load image-archive (.*)/.exec(printed)![1].split(' ');
  // kind and k3d run this command on their nodes.
  for (const archive of archives) await cluster.run(['ctr', 'images', 'import', archive]);
  await shell(/npm run deploy -- .*/.exec(printed)![0]);
  assert.match((await images()).join(), /^local\.invalid\/lease-handoff:[\w.-]+$/);
  await assertHandsOver(scene, t);

  appendFileSync(join(clone, 'src/version.ts'), "console.assert('changed again');\n");
  await assert.rejects(shell('npm run deploy -- --loaded'), { stdout: /Load the new ones first/ });
});

const EARLIER = '7ae6506';
const skip = !(await hasCommit(EARLIER)) && `this clone lacks commit ${EARLIER}`;
labTest(`it upgrades an install of ${EARLIER}, with its values`, { ...SLOW, skip }, async (scene, t) => {
  await removeProduct();
  await product.install({ logLevel: 'debug' }, { release: await buildRelease(EARLIER) });
  const certificate = await secret();
  assert.match(await deploy(), /old images: image.tag.*All checks passed/s);
  assert.deepEqual([(await values()).logLevel, await secret()], ['debug', certificate]);
  await assertHandsOver(scene, t);
});

let removeCertManager: () => Promise<unknown>;

labTest('with cert-manager too, and a key signs the images', SLOW, async (scene, t) => {
  await removeProduct();
  removeCertManager = await installCertManager();
  const env = { COSIGN_PASSWORD: '' };
  await exec('cosign', ['generate-key-pair'], { cwd: folder.path, env });
  assert.match(await deploy(`--key ${inFolder('cosign.key')}`, env), /All checks passed/);
  assert.equal((await secret()).metadata.annotations['cert-manager.io/certificate-name'], PRODUCT);
  await assertHandsOver(scene, t);

  const verify = ['cosign', 'verify', `--key=${inFolder('cosign.pub')}`, '--insecure-ignore-tlog'];
  await cluster.run([...verify, ...(await images()), await shimImage()]);
});

test(
  "with only cert-manager's CRDs left it makes a certificate, and a killed Helm is explained",
  SLOW,
  async () => {
    await removeProduct();
    await removeCertManager();
    const stalls = `--set nodeSelector.absent=node`;
    const killed = shell(`echo $$ >${inFolder('pid')}; ${README} ${REGISTRY} ${stalls}`).catch(
      (e) => e.stdout,
    );
    await until('Helm to wait', async () => (await product.pods()).length > 0, SLOW);
    process.kill(await descendant(readFileSync(inFolder('pid'), 'utf8').trim(), 'helm'), 'SIGKILL');
    assert.match(await killed, /a new one for ten years/);

    const { stdout } = await deploy().catch((error) => error);
    assert.match(stdout, /^(?!.*Assembling).*pending-install/s);
    await shell(/release\/with-tools helm .*/.exec(stdout)![0]);
    assert.match(await deploy(), /All checks passed/);
  },
);
