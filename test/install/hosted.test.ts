/** The rules of hosted clusters, as docs/platforms.md lists them. The install works, or `check` says what to change. */
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after } from 'node:test';
import { linuxNodes } from '../../src/inject/auto-delivery.ts';
import { connect } from '../../src/cluster/client/connect.ts';
import {
  api,
  CHART,
  deletePod,
  enforcePolicy,
  helm,
  type Json,
  labPath,
  labTest,
  path,
  PRODUCT,
  product,
  type Scene,
  until,
} from '../lab/index.ts';
import { loopbackKubeconfig } from '../lab/loopback.ts';

const original = product.values();
after(() => product.install(original));

const WEBHOOKS = ['admissionregistration.k8s.io', 'mutatingwebhookconfigurations'];
const SPARES_KUBE_SYSTEM = `w.namespaceSelector.matchExpressions.exists(e, e.operator == 'NotIn' && 'kube-system' in e.values)`;
const NO_KUBE_SYSTEM = { webhook: { kubeSystem: false } };
const NO_FENCE = { fence: { enabled: false } };

function rule({ defer }: Scene, name: string, [group, resource]: string[], expression: string) {
  const operations = ['CREATE', 'UPDATE'];
  const resourceRules = [{ apiGroups: [group], apiVersions: ['*'], resources: [resource], operations }];
  return enforcePolicy(defer, name, { matchConstraints: { resourceRules }, validations: [{ expression }] });
}

/** Each check that did not pass, by its id. */
async function complaints(args: string[], input?: string): Promise<Record<string, string>> {
  const text = await product.cli(['check', '-o', 'json', ...args], { input }).catch(({ stdout }) => stdout);
  const found = JSON.parse(text).checks.filter(({ remedy }: Json) => remedy);
  return Object.fromEntries(found.map((c: Json) => [c.id, `${c.result}: ${c.message} → ${c.remedy}`]));
}

async function beforeInstall(values: Json): Promise<Record<string, string>> {
  const tls = { certManager: false, caBundle: readFileSync(labPath('tls/ca.crt'), 'utf8') };
  const args = ['template', PRODUCT, CHART, '--namespace', PRODUCT, '--values', '-'];
  const manifest = await helm(args, { input: JSON.stringify({ tls, ...values }) });
  return complaints(['--pre', '--manifest', '-'], manifest);
}

const afterInstall = () => complaints(['--pull', 'skip']);

/** A policy comes into force, and goes, a moment after its write. */
function advises(remedy: RegExp): Promise<boolean> {
  const matches = async () => {
    assert.match((await beforeInstall({})).chart ?? '', remedy);
    return true;
  };
  return until(`check --pre to say ${remedy.source}`, matches, { timeout: 60_000 });
}

/** Gives the old leader. Its lease outlasts the test, so only the product can have let the successor in. */
async function handOver({ deploy, history }: Scene, options: Json): Promise<Json> {
  const web = await deploy({ drain: 1, ...options });
  const { leader } = await web.settled();
  await deletePod(leader);
  await web.successor(leader);
  await web.gone(leader);
  await history.assertOneWriter();
  return leader;
}

/** For an `enabled` pod that the webhook does not see, and whose Lease gets no stamp. */
async function handOverUnhooked({ deploy, history }: Scene, namespace?: string): Promise<void> {
  const web = await deploy({ namespace, mode: 'enabled', drain: 1 });
  await web.ready();
  const leader = await web.leader();
  await Promise.all([web.recorded(leader), web.established()]);
  assert.equal(leader.spec.containers[0].lifecycle, undefined);
  await deletePod(leader);
  await web.successor(leader);
  await history.assertOneWriter();
}

labTest('Gardener: no timeout above 15 s, nor above 3 s on the Leases of kube-system', async (scene) => {
  const limit = `w.rules[0].resources == ['leases'] && !${SPARES_KUBE_SYSTEM} ? 3 : 15`;
  await rule(scene, 'gardener', WEBHOOKS, `object.webhooks.all(w, w.timeoutSeconds <= (${limit}))`);
  await advises(/^failed: .*gardener.* → To install, set webhook.kubeSystem to false\.$/);
  assert.equal(
    (await beforeInstall({ webhook: { kubeSystem: false, timeoutSeconds: 30 } })).chart,
    undefined,
  );
});

labTest('EKS Fargate: the kubelet has port 10250', async ({ defer }) => {
  const label = async (value: string | null) => {
    const labels = { 'eks.amazonaws.com/compute-type': value };
    for (const { metadata } of await api.list(path('nodes')))
      await api.patch(path('nodes', '', metadata.name), { metadata: { labels } });
  };
  defer(() => label(null));
  await label('fargate');
  for (const { port } of [await complaints(['--pre']), await afterInstall()])
    assert.match(port ?? '', /^failed: every node is on Fargate.* → Set port to 10260/);
  assert.equal((await beforeInstall({ port: 10260 })).port, undefined);
});

labTest(
  'GKE: no webhook or write in kube-system, no impersonation, and rewritten selectors',
  async (scene) => {
    const configuration = path(WEBHOOKS[1]!, '', PRODUCT);
    const value = { key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: ['kube-system'] };
    const rewrite = (_: Json, i: number) => ({
      op: 'add',
      path: `/webhooks/${i}/namespaceSelector/matchExpressions/-`,
      value,
    });
    await api.patch(configuration, (await api.get(configuration)).webhooks.map(rewrite));
    assert.match((await afterInstall())['lease-webhooks'] ?? '', /^warning: .* → .*webhook.kubeSystem/);

    const isPlatform = `request.userInfo.username.startsWith('system:') && !request.userInfo.username.contains('${PRODUCT}')`;
    await rule(
      scene,
      'gke-writes',
      ['*', '*'],
      `request.?namespace.orValue('') != 'kube-system' || ${isPlatform}`,
    );
    await rule(scene, 'gke-webhooks', WEBHOOKS, `object.webhooks.all(w, ${SPARES_KUBE_SYSTEM})`);
    const roles = ['rbac.authorization.k8s.io', 'clusterroles'];
    await rule(scene, 'gke-roles', roles, `object.?rules.orValue([]).all(r, !('impersonate' in r.verbs))`);
    await advises(/→ To install, set fence.enabled to false; and set webhook.kubeSystem to false\.$/);

    const values = { ...NO_KUBE_SYSTEM, ...NO_FENCE };
    assert.equal((await beforeInstall(values)).chart, undefined);
    await product.install(values);
    assert.deepEqual(await afterInstall(), {});
    const write = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { namespace: 'kube-system', name: 'mine' },
    };
    await assert.rejects(api.create(write, '?dryRun=All'), /gke-writes/);

    const waiter = await handOver(scene, { mode: 'enabled' });
    assert.equal(waiter.spec.terminationGracePeriodSeconds, 120);
    const signedOff = ({ object }: Json) => object.metadata.annotations?.['lease-handoff.io/signed-off'];
    assert.ok(scene.history.changes('leases').some(signedOff));
  },
);

labTest('with no fence, a pre-stop pod is handed over after exit', async (scene) => {
  await product.install({ ...NO_KUBE_SYSTEM, ...NO_FENCE });
  const leader = await handOver(scene, { mode: 'pre-stop' });
  await scene.history.catchUp('leases');
  assert.deepEqual(
    [scene.history.releases().map(({ by }) => by), scene.history.fenced(leader)],
    [[PRODUCT], undefined],
  );
  assert.deepEqual(
    (await product.logs()).filter(
      ({ text }) => /forbidden/i.test(text) && !text.includes('being terminated'),
    ),
    [],
  );
});

labTest('with no webhook there, a pod in kube-system is handed over after exit', async (scene) => {
  const { defer, history } = scene;
  await product.install({ ...NO_KUBE_SYSTEM, ...NO_FENCE });
  const namespace = 'kube-system';
  await history.include(namespace);
  defer(async () => {
    await api.delete(path('deployments', namespace, 'web'));
    await api.delete(path('leases', namespace, 'lock'));
  });
  await handOverUnhooked(scene, namespace);
});

labTest('AKS Automatic: no mutating webhook', async (scene) => {
  await rule(scene, 'aks', WEBHOOKS, 'false');
  await advises(/^failed: .*aks.* → To install, set preStop.enabled to false\.$/);
  const values = { preStop: { enabled: false } };
  assert.equal((await beforeInstall(values)).chart, undefined);
  await product.install(values);
  await handOverUnhooked(scene);
});

// The policy goes by the webhook's note, since an API server without the feature drops the volume before it is asked.
labTest('OpenShift: no image volume', async (scene) => {
  await until('the last policy to be gone', async () => !(await beforeInstall({})).chart);
  await product.install({ shim: { delivery: 'image-volume' } });
  const note = "object.metadata.?annotations[?'webhook.lease-handoff.io/injection'].orValue('')";
  await rule(scene, 'scc', ['', 'pods'], `!${note}.contains('"step":"image-volume"')`);
  await until('the policy to be in force', () =>
    product.injects().then(
      () => false,
      ({ message }) => message.includes('scc'),
    ),
  );
  const leader = await handOver(scene, { mode: 'enabled' });
  assert.equal(leader.spec.initContainers[0].name, 'lease-handoff-shim');
});

labTest("the nodes' versions are read from the API server's table", async ({ defer }) => {
  const client = connect({ kubeconfig: await loopbackKubeconfig() });
  defer(() => client.close());
  const expected = (await api.list(path('nodes'))).map(({ metadata, status: { nodeInfo } }: Json) => ({
    name: metadata.name,
    kubelet: nodeInfo.kubeletVersion,
    runtime: nodeInfo.containerRuntimeVersion,
  }));
  assert.deepEqual(await linuxNodes(client), expected);
});
