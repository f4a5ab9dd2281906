/** The install by Helm that the manual describes, with a real cert-manager, and its renewals. */
import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import {
  api,
  buildProductImage,
  buildShimImage,
  cluster,
  deletePod,
  loadImage,
  path,
  podPath,
  PRODUCT,
  product,
  ROOT,
  sleep,
  until,
} from '../lab/index.ts';
import { ensureNamespace, PATIENT } from './controller.ts';
import { certificates, installCertManager } from './controllers/cert-manager.ts';

const REGISTRY = 'lab.test/platform';
const [LEAF, CA] = [PRODUCT, `${PRODUCT}-ca`];
const NAMESPACE = 'renewals';

async function removeProduct(): Promise<void> {
  await product.uninstall();
  await api.delete(path('namespaces', '', PRODUCT));
  await until('the namespace to go', async () => !(await api.find(path('namespaces', '', PRODUCT))), PATIENT);
}

/** The webhook fails open, so a failed call shows only as a pod without the hook. */
function streamOfPods() {
  const missed: string[] = [];
  let made = 0;
  let running = true;
  const metadata = {
    generateName: 'app-',
    namespace: NAMESPACE,
    labels: { 'lease-handoff.io/election': 'pre-stop' },
  };
  const spec = { schedulerName: 'none', containers: [{ name: 'app', image: 'none' }] };
  const maker = (async () => {
    for (; running; await sleep(100)) {
      const pod = await api.create({ apiVersion: 'v1', kind: 'Pod', metadata, spec });
      if (!pod.spec.containers[0].lifecycle?.preStop) missed.push(new Date().toISOString());
      made++;
      await deletePod(pod);
    }
  })();
  maker.catch(() => {});
  return {
    missed,
    made: () => made,
    async more(pods: number) {
      const goal = made + pods;
      await Promise.race([maker, until(`${pods} more pods`, () => made >= goal)]);
    },
    async [Symbol.asyncDispose]() {
      running = false;
      await maker;
    },
  };
}

const stored = async (secret: string) =>
  new X509Certificate(atob((await api.get(path('secrets', PRODUCT, secret))).data['tls.crt']));

/** Asks for a renewal as `cmctl renew` does, and gives the new certificate. */
async function renew(name: string): Promise<X509Certificate> {
  const url = `${certificates(PRODUCT)}/${name}`;
  const { spec, status } = await api.get(url);
  const old = await stored(spec.secretName);
  const issuing = { type: 'Issuing', status: 'True', reason: 'ManuallyTriggered' };
  await api.patch(`${url}/status`, [{ op: 'add', path: '/status/conditions/-', value: issuing }]);
  await until(
    `${name} to be renewed`,
    async () => (await api.get(url)).status.revision > status.revision,
    PATIENT,
  );
  const renewed = await stored(spec.secretName);
  assert.ok(renewed.validToDate > old.validToDate);
  return renewed;
}

async function served(certificate: 'leaf' | 'ca', { validToDate }: X509Certificate): Promise<void> {
  const pods = await product.pods();
  const loaded = async () => {
    // The kubelet refreshes a Secret's files about once a minute, or when the pod changes.
    const touch = { metadata: { annotations: { touched: String(Date.now()) } } };
    await Promise.all(pods.map((pod) => api.patch(podPath(pod), touch)));
    const { sum } = await product.metrics();
    const expiries = sum('lease_handoff_certificate_expiry_timestamp_seconds', { certificate });
    return expiries === (validToDate.getTime() / 1000) * pods.length;
  };
  await until(`every replica to load the new ${certificate}`, loaded, { ...PATIENT, every: 2000 });
}

async function trusted(ca: X509Certificate): Promise<void> {
  const injected = async () => {
    const { webhooks } = await api.get(path('mutatingwebhookconfigurations', '', PRODUCT));
    return webhooks.every(({ clientConfig }) => atob(clientConfig.caBundle).includes(ca.toString().trim()));
  };
  await until('the new CA to be injected', injected, PATIENT);
}

const processes = async () =>
  (await product.pods()).map((pod) => pod.status.containerStatuses[0].containerID).sort();

let removeCertManager: (() => Promise<unknown>) | undefined;

before(async () => {
  [removeCertManager] = await Promise.all([
    installCertManager(),
    removeProduct(),
    ensureNamespace(NAMESPACE),
  ]);
  for (const image of [await buildProductImage(), await buildShimImage()])
    await loadImage({ ...image, name: `${REGISTRY}/${image.name}` });
});

after(async () => {
  await removeProduct();
  // It would do the work of the copies in the other test.
  await removeCertManager?.();
  await product.install(product.values());
});

test("the manual's commands install it with cert-manager", async (t) => {
  const manual = readFileSync(join(ROOT, 'docs/install.md'), 'utf8');
  const commands = /```sh\n(\s*helm install .*?)```/s.exec(manual)?.[1] ?? '';
  assert.match(commands, /lease-handoff check --wait/);
  const cli = 'lease-handoff() { node src/cli/main.ts "$@"; }';
  // The clone's chart stands in for the published one, which names its registry by itself.
  const helm = 'helm() { command helm "$@" --set registry="$REGISTRY"; }';
  const env = { REGISTRY, CHART: 'manifests/chart' };
  t.diagnostic(await cluster.run(['bash', '-ec', `${cli}\n${helm}\n${commands}`], { env }));
  assert.ok(await product.injects());
});

test('no pod is missed while the leaf and the CA are renewed', async (t) => {
  await product.ready();
  const before = await processes();
  await using pods = streamOfPods();
  await pods.more(20);

  await served('leaf', await renew(LEAF));
  await pods.more(20);

  // The new CA reaches the webhooks with the next leaf. The API server then connects anew, and is at first
  // still served the leaf that the old CA signed.
  const ca = await renew(CA);
  await pods.more(20);
  const leaf = await renew(LEAF);
  await trusted(ca);
  await pods.more(20);
  await served('leaf', leaf);
  await served('ca', ca);
  await pods.more(20);

  await product.cli(['check']);
  assert.deepEqual(pods.missed, []);
  assert.deepEqual(await processes(), before);
  t.diagnostic(`${pods.made()} pods were made`);
});
