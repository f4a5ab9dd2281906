/** The product in the lab: installed from the chart, as a user without cert-manager would. */
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { api, open, path } from './api.ts';
import { hashOf } from './cache.ts';
import { cluster, helm } from './cluster.ts';
import { exec, type ExecOptions } from './exec.ts';
import { loadImage } from './images.ts';
import { parseMetrics, type Metrics } from './metrics.ts';
import { PodLogs, type LogLine } from './pod-logs.ts';
import { callPod, isReady } from './pods.ts';
import { buildProductImage, buildShimImage } from './product-image.ts';
import type { ProductRelease } from './releases.ts';
import { labPath, ROOT, type Json } from './settings.ts';
import { until } from './wait.ts';

/** The release, its namespace, and most of its objects. */
export const PRODUCT = 'lease-handoff';
export const FENCE_POLICY = 'lease-handoff-fence';
export const BACKUP_POLICY = 'lease-handoff-fence-backup';
export const CHART = join(ROOT, 'manifests/chart');

const CLI = join(ROOT, 'src/cli/main.ts');
const DEPLOYMENT = path('deployments', PRODUCT, PRODUCT);
const SLOW = { timeout: 180_000, every: 300 };

const ensureNamespace = (name: string): Promise<Json> =>
  api.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });

/** Puts the certificate in its Secret, and gives the CA. The files stay in $LAB/run/tls. */
async function ensureCertificate(): Promise<string> {
  const folder = labPath('tls');
  if (!existsSync(folder))
    await exec(process.execPath, [CLI, 'certs', '--namespace', PRODUCT, '--out', folder]);
  const file = (name: string): string => readFileSync(join(folder, name), 'utf8');
  await api.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    type: 'kubernetes.io/tls',
    metadata: { name: `${PRODUCT}-tls`, namespace: PRODUCT },
    data: Object.fromEntries(['tls.crt', 'tls.key', 'ca.crt'].map((name) => [name, btoa(file(name))])),
  });
  return file('ca.crt');
}

interface InstallOptions {
  wait?: boolean;
  /** An earlier release, in place of the working tree. */
  release?: ProductRelease;
  /** Helm's arguments for a published chart, in place of the working tree. The kubelet pulls its images. */
  published?: string[];
}

/** Loads the images into the lab, and gives the values that go with them. */
async function loadImages(release?: ProductRelease): Promise<Json> {
  const image = release?.image ?? (await buildProductImage());
  await loadImage(image);
  await loadImage(await buildShimImage());
  // The image's tag stays the same when the source changes, so the annotation makes the pods roll.
  return {
    podAnnotations: { build: hashOf([], ...image.layers) },
    ...(release && { image: { tag: image.name.split(':')[1] } }),
  };
}

/** Installs or upgrades, from the working tree, with these values and no earlier ones. Returns when it works. */
async function install(
  values: Json = {},
  { wait = true, release, published }: InstallOptions = {},
): Promise<void> {
  const namespaces = [
    ...[PRODUCT, values.namespaces, values.configMapLocks, values.endpointsLocks],
    [values.targets, values.wake].flat().map((rule) => !rule?.namespace?.includes('*') && rule?.namespace),
  ];
  await Promise.all([...new Set(namespaces.flat())].filter(Boolean).map(ensureNamespace));
  const [images, caBundle] = await Promise.all([published ? {} : loadImages(release), ensureCertificate()]);

  const base = { tls: { certManager: false, caBundle }, ...images };
  writeFileSync(labPath('values.json'), JSON.stringify(values));
  const upgrade = [
    'upgrade',
    '--install',
    PRODUCT,
    ...(published ?? [release?.chart ?? CHART]),
    '--namespace',
    PRODUCT,
    '--force-conflicts',
  ];
  await helm([...upgrade, '--values', '-', '--values', labPath('values.json')], {
    input: JSON.stringify(base),
  });
  if (wait) await ready();
}

/** The values of the last `install`. */
const values = (): Json => JSON.parse(readFileSync(labPath('values.json'), 'utf8'));

async function uninstall(): Promise<void> {
  await helm(['uninstall', PRODUCT, '--namespace', PRODUCT, '--ignore-not-found']);
  await until('the controller to be gone', async () => (await pods()).length === 0, SLOW);
  await cli(['uninstall']);
}

const pods = (): Promise<Json[]> =>
  api.list(`${path('pods', PRODUCT)}?labelSelector=app.kubernetes.io/name%3D${PRODUCT}`);

/** Waits until just the wanted replicas run, and the API server uses the webhook and the fence. */
async function ready(): Promise<void> {
  const { spec } = await api.get(DEPLOYMENT);
  await until('the controller to roll out', rolledOut, SLOW).catch(async (error) => {
    const lines = (await logs()).slice(-20).map((line) => line.text);
    throw new Error([error.message, ...lines].join('\n'));
  });
  if (spec.replicas === 0 || values().preStop?.enabled === false) return;
  await until('the webhook to inject a pod', injects, SLOW);
  if (values().fence?.enabled === false) return;
  await until('the Fence object', () => api.find(path('fences', '', 'default')), SLOW);
  await until('the fence to be enforced', fenceHolds, SLOW);
}

async function rolledOut(): Promise<boolean> {
  const [{ metadata, spec, status }, all] = await Promise.all([api.get(DEPLOYMENT), pods()]);
  const counts = [all.length, all.filter(isReady).length, status.updatedReplicas ?? 0];
  if (status.observedGeneration === metadata.generation && counts.every((n) => n === spec.replicas))
    return true;
  throw new Error(JSON.stringify(all.map((pod) => pod.status.containerStatuses ?? pod.status)));
}

async function injects(): Promise<boolean> {
  const namespace = values().namespaces?.[0] ?? 'default';
  const metadata = { generateName: 'probe-', namespace, labels: { 'lease-handoff.io/election': 'pre-stop' } };
  const spec = { containers: [{ name: 'app', image: 'none' }] };
  const pod = await api.create({ apiVersion: 'v1', kind: 'Pod', metadata, spec }, '?dryRun=All');
  return pod.spec.containers[0].lifecycle !== undefined;
}

/** Whether the API server refuses a fenced pod's write now. It fences a made-up pod, and sends an empty patch as it. */
async function fenceHolds(): Promise<boolean> {
  const uid = crypto.randomUUID();
  const fence = path('fences', '', 'default');
  const headers = {
    'content-type': 'application/merge-patch+json',
    'impersonate-user': 'lab',
    'impersonate-group': 'system:masters',
    'impersonate-extra-authentication.kubernetes.io%2fpod-uid': uid,
  };
  const refused = (): Promise<boolean> =>
    open('PATCH', path('serviceaccounts', 'default', 'default'), { headers, body: {} }).then(
      (response) => !response.resume(),
      (error) => error.message.includes(`ValidatingAdmissionPolicy '${FENCE_POLICY}'`),
    );
  const metadata = { labels: { 'lease-handoff.io/idle': null } };
  await api.patch(fence, { metadata, pods: { [uid]: { namespace: 'default', name: 'made-up' } } });
  const holds = await until('a refusal', refused, { timeout: 2000 }).catch(() => false);
  await api.patch(fence, { pods: { [uid]: null } });
  return holds;
}

/** Returns once exactly that many replicas exist and serve. */
async function scale(replicas: number): Promise<void> {
  await api.patch(DEPLOYMENT, { spec: { replicas } });
  await ready();
}

/** The lines of the replicas that exist now. To keep those of replicas that end, record their namespace. */
async function logs(): Promise<LogLine[]> {
  const files = new PodLogs();
  for (const pod of await pods()) files.follow(pod);
  files.close();
  return files.lines();
}

/** The samples of all ready replicas together. */
async function metrics(): Promise<Metrics> {
  const port = values().healthPort ?? 8080;
  const pages = await Promise.all(
    (await pods()).filter(isReady).map((pod) => callPod(pod, '/metrics', port)),
  );
  return parseMetrics(pages.join('\n'));
}

/** Runs the CLI from the source, against the lab. */
const cli = (args: string[], options?: ExecOptions): Promise<string> =>
  cluster.run([process.execPath, CLI, ...args], options);

export const product = {
  install,
  uninstall,
  values,
  ready,
  scale,
  pods,
  logs,
  metrics,
  cli,
  injects,
  fenceHolds,
};
