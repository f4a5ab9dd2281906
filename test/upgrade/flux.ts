/** Flux's helm-controller, with a chart that is handed to it as its source-controller would. */
import { createHash } from 'node:crypto';
import { mkdtempDisposable, readdir, readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { applyAll, ensureNamespace, objectsIn, programImage, rolledOut } from '../field/controller.ts';
import { programLayer, sourceOf, type Module } from '../field/modules.ts';
import { api, busyboxImage, CHART, helm, type Json, path, pathOf } from '../lab/index.ts';

const NAME = 'helm-controller';
export const FLUX = 'flux-system';
export const CHART_REF = { kind: 'ExternalArtifact', name: 'chart' };

const RECONCILER = 'internal/controller/helmrelease_controller.go';
const MODULE: Module = {
  path: `github.com/fluxcd/${NAME}`,
  version: 'v1.7.3',
  sum: 'h1:lx3PgLabewFetS3j37GSX6pIb1GI4QZtG5Pg5Tg3XRo=',
  modEdits: [`-dropreplace=github.com/fluxcd/${NAME}/api`],
  // This leaves out its logins to remote clusters, whose cloud SDKs are slow to build.
  edits: (
    [
      ['authutils "github.com/fluxcd/pkg/auth/utils"', ''],
      ['[]authutils.Option', '[]any'],
      ['authutils.WithDefaultServiceAccount', ''],
      ['authutils.WithAuthOptions(authOpts...)', 'authOpts'],
      ['restConfig, err = authutils.GetRESTConfig(ctx, *kc, r.Client, opts...)', 'panic(opts)'],
    ] as const
  ).map(([from, to]) => ({ file: RECONCILER, from, to })),
};
/** Only its CRDs are used. */
const SOURCES: Module = {
  path: 'github.com/fluxcd/source-controller',
  version: 'v1.10.3',
  sum: 'h1:xXG+oQZ26rhviClH+F3mNl6LZJn4o7ly8vNpsjCNNUQ=',
};

// Both ask for a later Go than the project's.
process.env.GOTOOLCHAIN = 'auto';

export const buildFlux = (): Promise<string> => programLayer(MODULE, '.', NAME);

async function definitionsOf(module: Module): Promise<Json[]> {
  const folder = join(await sourceOf(module), 'config/crd/bases');
  const texts = await Promise.all(
    (await readdir(folder)).map((file) => readFile(join(folder, file), 'utf8')),
  );
  return texts.flatMap(objectsIn);
}

async function packChart(): Promise<Buffer> {
  await using out = await mkdtempDisposable(join(tmpdir(), 'chart-'));
  await helm(['package', CHART, '--destination', out.path]);
  const [archive = ''] = await readdir(out.path);
  return await readFile(join(out.path, archive));
}

/** The working tree's chart becomes CHART_REF, which a sidecar serves. */
export async function installFlux(): Promise<void> {
  const metadata = { name: NAME, namespace: FLUX };
  const archive = await packChart();

  const manifest = join(await sourceOf(MODULE), 'config/manager/deployment.yaml');
  const [deployment] = objectsIn(await readFile(manifest, 'utf8'));
  const { containers, volumes } = deployment.spec.template.spec;
  containers[0].image = await programImage(NAME, MODULE.version, await buildFlux());
  containers[0].args = ['--feature-gates=ExternalArtifact=true'];
  volumes.push({ name: 'charts', configMap: { name: NAME } });
  containers.push({
    name: 'charts',
    image: await busyboxImage(),
    command: ['sh', '-c', 'trap exit TERM; httpd -f -p 127.0.0.1:9090 -h /charts & wait'],
    volumeMounts: [{ name: 'charts', mountPath: '/charts' }],
  });

  await ensureNamespace(FLUX);
  await applyAll([
    ...(await definitionsOf(MODULE)),
    ...(await definitionsOf(SOURCES)),
    { apiVersion: 'v1', kind: 'ConfigMap', metadata, binaryData: { chart: archive.toString('base64') } },
    {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRoleBinding',
      metadata: { name: NAME },
      roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind: 'ServiceAccount', namespace: FLUX, name: 'default' }],
    },
    { ...deployment, metadata },
  ]);
  await rolledOut({ namespace: FLUX, deployment: NAME });

  const digest = `sha256:${createHash('sha256').update(archive).digest('hex')}`;
  const url = 'http://127.0.0.1:9090/chart';
  const artifact = { digest, revision: digest, url, path: 'chart', lastUpdateTime: new Date() };
  const source = await api.apply({
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    kind: CHART_REF.kind,
    metadata: { name: CHART_REF.name, namespace: FLUX },
    spec: {},
  });
  await api.patch(`${pathOf(source)}/status`, { status: { artifact } });
}

export async function removeFlux(): Promise<void> {
  await api.delete(path('clusterrolebindings', '', NAME));
  await api.delete(path('deployments', FLUX, NAME));
}
