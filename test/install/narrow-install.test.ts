/** The two values that narrow an install, and the FlowSchemas that follow one of them. */
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { request } from 'node:http';
import { after } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { checkNamespaces } from '../../src/cli/check/checks/rights.ts';
import { findInstall } from '../../src/cli/cluster.ts';
import { connect } from '../../src/cluster/client/connect.ts';
import {
  api,
  assertReleasedBeforeSigterm,
  deletePod,
  deployUnawareLeader,
  type Json,
  labPath,
  labTest,
  openScene,
  path,
  PRODUCT,
  product,
  until,
} from '../lab/index.ts';
import { loopbackKubeconfig } from '../lab/loopback.ts';
import { namesake, secretToken, twoElectors } from '../lab/mistaken-holders.ts';

const values = product.values();
after(() => product.install(values));

/** The resources, beyond our own, on which the API server says that the controller has any right in a namespace. */
async function resourcesIn(namespace: string): Promise<string[]> {
  const { status } = await api.call('POST', '/apis/authorization.k8s.io/v1/selfsubjectrulesreviews', {
    body: { spec: { namespace } },
    headers: { 'impersonate-user': `system:serviceaccount:${PRODUCT}:${PRODUCT}` },
  });
  const foreign = status.resourceRules.filter(({ apiGroups }) => apiGroups.join() !== 'lease-handoff.io');
  return [...new Set<string>(foreign.flatMap((rule: Json) => rule.resources))];
}

async function admit(namespace: string, labels: Json): Promise<Json> {
  const spec = { containers: [{ name: 'app', image: 'none' }] };
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'probe', namespace, labels }, spec };
  const { metadata, spec: admitted } = await api.create(pod, '?dryRun=All');
  const text = JSON.stringify({ annotations: metadata.annotations, spec: admitted });
  return JSON.parse(text.replace(/kube-api-access-\w+/g, 'token'));
}

async function isChanged(namespace: string): Promise<boolean> {
  return !isDeepStrictEqual(
    await admit(namespace, { 'lease-handoff.io/election': 'pre-stop' }),
    await admit(namespace, {}),
  );
}

/** An Event in a namespace that is being deleted is forbidden too, but for no lack of a right. */
const complaints = async () =>
  (await product.logs())
    .map(({ text }) => text)
    .filter((text) => /forbidden/i.test(text) && !text.includes('because it is being terminated'));

/** The FlowSchema under which the API server takes a call of this account, be the call allowed or not. */
async function flowOf(account: string, method: string, url: string): Promise<string> {
  const headers = { 'impersonate-user': `system:serviceaccount:${account}` };
  const [response] = await once(
    request({ socketPath: labPath('api.sock'), method, path: url, headers }).end(),
    'response',
  );
  response.destroy();
  const schemas = await api.list('/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas');
  return schemas.find(({ metadata }) => metadata.uid === response.headers['x-kubernetes-pf-flowschema-uid'])
    .metadata.name;
}

async function assertFlows(listed: string, outside: string): Promise<void> {
  const [app, lease] = [`${listed}:app`, path('leases', listed, 'none')];
  const expected = {
    [PRODUCT]: [
      [`${PRODUCT}:${PRODUCT}`, 'GET', path('pods', listed)],
      [`${PRODUCT}:${PRODUCT}`, 'GET', path('fences', '', 'default')],
      [`${PRODUCT}:${PRODUCT}-proof`, 'PATCH', path('configmaps', PRODUCT, `${PRODUCT}-proof`)],
    ],
    [`${PRODUCT}-elections`]: [
      ...['GET', 'PUT', 'PATCH'].map((method) => [app, method, lease]),
      [app, 'GET', path('leaders', '', 'none')],
    ],
    'service-accounts': [
      [app, 'GET', path('leases', listed)],
      [app, 'GET', path('leases', outside, 'none')],
      [app, 'GET', path('configmaps', listed, 'none')],
      [`${listed}:${PRODUCT}`, 'GET', path('pods', listed)],
    ],
  };
  for (const [flow, calls] of Object.entries(expected)) {
    for (const call of calls) assert.equal(await flowOf(...call), flow, call.join(' '));
  }
}

labTest('with namespaces, it hands over there and has no right elsewhere', async (scene) => {
  const { namespace, history } = scene;
  const outside = await scene.addNamespace();
  await product.install({
    namespaces: [namespace],
    configMapLocks: [namespace],
    replicas: 1,
    flowSchema: { enabled: true },
    targets: [
      {
        namespaceSelector: { matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'Exists' }] },
        selector: { matchLabels: { app: 'old' } },
        election: 'pre-stop',
      },
    ],
  });
  await assertFlows(namespace, outside);

  const confined = ['configmaps', 'events', 'leases', 'pods'];
  const held = async (where: string) =>
    (await resourcesIn(where)).filter((resource) => [...confined, '*', 'secrets'].includes(resource)).sort();
  assert.deepEqual(await held(namespace), confined);
  for (const other of [outside, 'kube-system']) assert.deepEqual(await held(other), [], other);
  assert.deepEqual(await held(PRODUCT), ['configmaps', 'events']);
  assert.deepEqual([await isChanged(namespace), await isChanged(outside)], [true, false]);

  // The target enrols it. Its successor is not enrolled, so the next test's install finds nothing to report here.
  const { old, leader, next } = await deployUnawareLeader(scene, { drain: 2, mode: undefined });
  await old.stamped(leader);
  await deletePod(leader);
  await assertReleasedBeforeSigterm(history, leader);
  await next.leader();
  await old.gone(leader);
  await history.assertOneWriter();
  await until('the Event', () => history.events('LockReleased').length > 0);
  assert.deepEqual(await complaints(), []);
});

labTest(
  'a listed namespace that is gone stops no other, and is taken up again without a restart',
  async (scene) => {
    const { namespace, history } = scene;
    const doomed = await scene.addNamespace();
    const settings = { namespaces: [namespace, doomed], replicas: 1 };
    await product.install(settings);
    const client = connect({ kubeconfig: await loopbackKubeconfig() });
    scene.defer(() => client.close());
    const check = async () => checkNamespaces({ api: client, install: await findInstall(client, PRODUCT) });
    const readable = async () => {
      const { sum } = await product.metrics();
      return [namespace, doomed]
        .map((name) => sum('lease_handoff_namespace_readable', { listed_namespace: name }))
        .join();
    };

    await api.delete(path('namespaces', '', doomed));
    const { old, leader, next } = await deployUnawareLeader(scene, { drain: 2 });
    await until('the namespace to be gone', async () => !(await api.find(path('namespaces', '', doomed))));
    await api.delete(path('pods', PRODUCT, (await product.pods())[0].metadata.name), {
      gracePeriodSeconds: 1,
    });
    await product.ready();
    const [replica] = await product.pods();
    assert.equal(await readable(), '1,0');
    assert.deepEqual(await check(), {
      result: 'failed',
      message: `nothing is freed in ${doomed} (it does not exist)`,
    });

    await deletePod(leader);
    await assertReleasedBeforeSigterm(history, leader);
    await next.leader();
    await old.gone(leader);
    await history.assertOneWriter();

    // The controller's Role went with the namespace, so the chart must be applied again.
    await api.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: doomed } });
    assert.match((await check()).message, /\(the controller may not watch its pods or leases\)/);
    await product.install(settings, { wait: false });
    await until('the namespace to be readable', async () => (await readable()) === '1,1');
    assert.equal((await check()).result, 'ok');
    assert.equal((await product.pods())[0].metadata.uid, replica.metadata.uid);
  },
);

labTest(
  'with preStop.enabled: false, no pod is changed and locks are released after exit',
  async (scene, t) => {
    const { namespace, history } = scene;
    await product.install({ preStop: { enabled: false }, replicas: 1 });

    for (const resource of [
      'mutatingwebhookconfigurations',
      'validatingwebhookconfigurations',
      'validatingadmissionpolicies',
    ]) {
      assert.deepEqual(
        await api.list(`${path(resource)}?labelSelector=app.kubernetes.io/name%3D${PRODUCT}`),
        [],
      );
    }
    assert.equal(await isChanged(namespace), false);

    const web = await scene.deploy({ mode: 'pre-stop', drain: 1 });
    const { leader } = await web.settled();
    await deletePod(leader);
    await web.successor(leader);
    await history.catchUp('leases');
    assert.deepEqual(
      history.releases().map(({ by }) => by),
      ['lease-handoff'],
    );
    assert.equal(history.fenced(leader), undefined);
    await history.assertOneWriter();
    assert.deepEqual(await complaints(), []);

    // With no stamp, the rules by name must be safe by themselves.
    const results = await Promise.allSettled(
      [secretToken, namesake, twoElectors].map(async (arrangement) => {
        await using own = await openScene(arrangement.name);
        await arrangement(own).catch(async (error) => {
          t.diagnostic(await own.evidence());
          throw error;
        });
      }),
    );
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  },
);
