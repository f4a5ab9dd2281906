/** cert-manager, from its chart. The controller and the CA injector each have a lock. */
import { mkdtempDisposable, rename, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { api, path, until, type Json } from '../../lab/index.ts';
import {
  applyAll,
  COPY,
  ensureNamespace,
  hasCondition,
  isDefinition,
  kubectlOn,
  nameOf,
  PATIENT,
  programImage,
  renderChart,
  rolledOut,
  workNamespace,
  type Controller,
} from '../controller.ts';
import { copySource, programLayer, type Module } from '../modules.ts';

/** From 1.12 on, each of its programs is in a module of its own that is not published. */
const MODULE: Module = {
  path: 'github.com/cert-manager/cert-manager',
  version: 'v1.11.5',
  sum: 'h1:K2LurvwIE4hIhODQZnkOW6ljYe3lVMAliS/to+gI05o=',
};
const NAME = 'cert-manager';

async function build(): Promise<Record<string, string>> {
  const layers: Record<string, string> = {};
  for (const part of ['controller', 'webhook', 'cainjector'])
    layers[part] = await programLayer(MODULE, `./cmd/${part}`, `${NAME}-${part}`);
  return layers;
}

async function render(namespace: string): Promise<Json[]> {
  const images: Json = {};
  for (const [part, layer] of Object.entries(await build())) {
    await programImage(`${NAME}-${part}`, MODULE.version, layer);
    images[part] = { image: { repository: `lab.test/${NAME}-${part}`, tag: MODULE.version } };
  }

  // Its Makefile puts the chart together in the same way.
  await using chart = await mkdtempDisposable(join(tmpdir(), 'chart-'));
  await copySource(MODULE, 'deploy/charts/cert-manager', chart.path);
  await rename(join(chart.path, 'Chart.template.yaml'), join(chart.path, 'Chart.yaml'));
  await copySource(MODULE, 'deploy/crds', join(chart.path, 'templates/crds'));
  await rm(join(chart.path, 'templates/crds/README.md'));

  const { controller, ...others } = images;
  return await renderChart(namespace, chart.path, {
    ...controller,
    ...others,
    installCRDs: true,
    global: { leaderElection: { namespace } },
    // That Job needs a fourth program, and only waits for the webhook.
    startupapicheck: { enabled: false },
  });
}

/** Installs all of it, for the whole cluster. Gives the function that removes it, but for its CRDs. */
export async function installCertManager(): Promise<() => Promise<unknown>> {
  const objects = await render(NAME);
  await ensureNamespace(NAME);
  await applyAll(objects);
  await rolledOut({ namespace: NAME, deployment: `${NAME}-webhook` });
  await until("cert-manager's webhook", () => api.create(issuer(NAME), '?dryRun=All'), PATIENT);
  const removable = objects.filter((object) => !isDefinition(object));
  return () => kubectlOn(removable, ['delete', '--wait=false']);
}

/** One of its programs alone. Neither needs the webhook, which all copies would have to share. */
async function manifestsOf(component: string): Promise<Json[]> {
  const objects = (await render(COPY)).filter(
    (object) => isDefinition(object) || object.metadata.labels['app.kubernetes.io/name'] === component,
  );
  const { containers } = objects.find(({ kind }) => kind === 'Deployment').spec.template.spec;
  containers[0].args.push(`--namespace=${workNamespace(COPY)}`);
  return objects;
}

const issuer = (namespace: string): Json => ({
  apiVersion: 'cert-manager.io/v1',
  kind: 'Issuer',
  metadata: { namespace, name: 'self-signed' },
  spec: { selfSigned: {} },
});

const certificate = (namespace: string, name: string): Json => ({
  apiVersion: 'cert-manager.io/v1',
  kind: 'Certificate',
  metadata: { namespace, name },
  spec: {
    commonName: name,
    secretName: name,
    privateKey: { algorithm: 'ECDSA' },
    issuerRef: { name: 'self-signed' },
  },
});

export const certificates = (namespace: string): string =>
  `/apis/cert-manager.io/v1/namespaces/${namespace}/certificates`;

const COMMON = { version: MODULE.version, retrySeconds: 15, build };

/** Its work is Certificates to issue. */
export const certManager: Controller = {
  ...COMMON,
  name: NAME,
  lease: 'cert-manager-controller',
  manifests: () => manifestsOf(NAME),
  // Other issuers than this test's call ACME servers, DNS providers and Vault.
  actsOutsideApi: true,
  work: {
    // Its client's rate limit allows about one issuance a second.
    everySeconds: 2,
    prepare: (namespace) => api.apply(issuer(namespace)),
    ask: (namespace, name) => api.create(certificate(namespace, name)),
    // On a busy machine one leader can make two keys for a Certificate, fail on the mismatch, and back off for an hour.
    async retryFailed(namespace) {
      const failed = (await api.list(certificates(namespace))).filter(
        (each) => each.status?.lastFailureTime && !hasCondition(each, 'Ready'),
      );
      for (const name of failed.map(nameOf)) {
        await api.delete(`${certificates(namespace)}/${name}`);
        await api.create(certificate(namespace, name));
      }
    },
    // Each issuance raises the revision.
    finished: async (namespace) =>
      (await api.list(certificates(namespace)))
        .filter((each) => hasCondition(each, 'Ready'))
        .flatMap((each) => Array<string>(each.status.revision ?? 0).fill(nameOf(each))),
    finishedBy: ({ resource, name }) => resource === 'secrets' && name,
    async clear(namespace) {
      await api.delete(certificates(namespace));
      await api.delete(path('secrets', namespace));
    },
  },
};

const webhooksOf = (namespace: string): string =>
  `${path('validatingwebhookconfigurations')}?labelSelector=work%3D${namespace}`;

/** Its work is webhook configurations that lack their CA. They have no rules, so nothing calls them. */
export const cainjector: Controller = {
  ...COMMON,
  name: 'cainjector',
  lease: 'cert-manager-cainjector-leader-election',
  manifests: () => manifestsOf('cainjector'),
  work: {
    prepare: (namespace) =>
      api.apply({
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: {
          namespace,
          name: 'ca',
          annotations: { 'cert-manager.io/allow-direct-injection': 'true' },
        },
        data: { 'ca.crt': btoa('It is copied, and never read') },
      }),
    ask: (namespace, name) =>
      api.create({
        apiVersion: 'admissionregistration.k8s.io/v1',
        kind: 'ValidatingWebhookConfiguration',
        metadata: {
          name,
          labels: { work: namespace },
          annotations: { 'cert-manager.io/inject-ca-from-secret': `${namespace}/ca` },
        },
        webhooks: [
          {
            name: 'unused.lab.test',
            clientConfig: { service: { namespace, name: 'none' } },
            admissionReviewVersions: ['v1'],
            sideEffects: 'None',
          },
        ],
      }),
    finished: async (namespace) =>
      (await api.list(webhooksOf(namespace)))
        .filter(({ webhooks }) => webhooks[0].clientConfig.caBundle)
        .map(nameOf),
    finishedBy: ({ resource, name }) => resource === 'validatingwebhookconfigurations' && name,
    clear: (namespace) => api.delete(webhooksOf(namespace)),
  },
};
