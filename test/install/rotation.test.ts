/** The steps of "Rotate the certificate" in docs/install.md. */
import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import { cpSync, mkdtempDisposableSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { api, CHART, helm, kubectl, labPath, podPath, PRODUCT, product, sleep, until } from '../lab/index.ts';

const TLS = labPath('tls');
const read = (folder: string, name: string) => readFileSync(join(folder, name), 'utf8');
const makeCertificate = (folder: string, days: number) =>
  product.cli(['certs', `--out=${folder}`, `--days=${days}`]);

const processes = async () =>
  (await product.pods()).map((pod) => pod.status.containerStatuses[0].containerID).sort();

/** The webhook fails open, so a failed call shows only as a pod without the hook. */
function admissionLoad() {
  const injected: unknown[] = [];
  let running = true;
  const caller = async () => {
    for (; running; await sleep(50)) injected.push(await product.injects().catch(String));
  };
  const callers = Promise.all([caller(), caller()]);
  return {
    failures: () => injected.filter((result) => result !== true),
    async more(calls: number) {
      const goal = injected.length + calls;
      await until(`${calls} more admission calls`, () => injected.length >= goal);
    },
    async [Symbol.asyncDispose]() {
      running = false;
      await callers;
    },
  };
}

/** With a new bundle the API server opens new connections, so it verifies the certificate afresh. */
async function trust(...folders: string[]): Promise<void> {
  const upgrade = ['upgrade', PRODUCT, CHART, '-n', PRODUCT, '--reuse-values', '--force-conflicts'];
  const input = folders.map((folder) => read(folder, 'ca.crt')).join('');
  await helm([...upgrade, '--set-file=tls.caBundle=-'], { input });
}

/** Replaces the Secret, and waits until every replica has loaded it. */
async function serve(folder: string): Promise<void> {
  const files = ['tls.crt', 'tls.key', 'ca.crt'].map((name) => `--from-file=${join(folder, name)}`);
  const create = ['create', 'secret', 'generic', `${PRODUCT}-tls`, '-n', PRODUCT, '--type=kubernetes.io/tls'];
  const input = await kubectl([...create, ...files, '--dry-run=client', '--output=yaml']);
  await kubectl(['apply', '--server-side', '--force-conflicts', '--filename=-'], { input });

  const pods = await product.pods();
  const expiry = Date.parse(new X509Certificate(read(folder, 'tls.crt')).validTo) / 1000;
  const loaded = async () => {
    // The kubelet refreshes a Secret's files about once a minute, or when the pod changes.
    const touch = { metadata: { annotations: { touched: String(Date.now()) } } };
    await Promise.all(pods.map((pod) => api.patch(podPath(pod), touch)));
    const { sum } = await product.metrics();
    return (
      sum('lease_handoff_certificate_expiry_timestamp_seconds', { certificate: 'leaf' }) ===
      expiry * pods.length
    );
  };
  await until('every replica to load the new certificate', loaded, { every: 1000 });
}

test('the certificate and then the CA are replaced with no failed call and no restart', async (t) => {
  t.after(() => product.install(product.values()));
  const before = await processes();
  await using load = admissionLoad();

  await makeCertificate(TLS, 200);
  await serve(TLS);
  await load.more(20);

  using fresh = mkdtempDisposableSync(labPath('tls-'));
  await makeCertificate(fresh.path, 365);
  await trust(TLS, fresh.path);
  await load.more(20);
  await serve(fresh.path);
  await load.more(20);
  await trust(fresh.path);
  await load.more(20);
  cpSync(fresh.path, TLS, { recursive: true });

  assert.deepEqual(load.failures(), []);
  assert.deepEqual(await processes(), before);
});
