/** The two values that narrow an install. */
import assert from 'node:assert/strict';
import { after } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import {
  api,
  assertReleasedBeforeSigterm,
  deletePod,
  deployUnawareLeader,
  type Json,
  labTest,
  path,
  PRODUCT,
  product,
  until,
} from '../lab/index.ts';

const values = product.values();
after(() => product.install(values));

/** The resources on which the API server says that the controller has any right in a namespace. */
async function resourcesIn(namespace: string): Promise<string[]> {
  const { status } = await api.call('POST', '/apis/authorization.k8s.io/v1/selfsubjectrulesreviews', {
    body: { spec: { namespace } },
    headers: { 'impersonate-user': `system:serviceaccount:${PRODUCT}:${PRODUCT}` },
  });
  return status.resourceRules.flatMap((rule: Json) => rule.resources);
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

const complaints = async () =>
  (await product.logs()).map(({ text }) => text).filter((text) => /forbidden/i.test(text));

labTest('with namespaces, it hands over there and has no right elsewhere', async (scene) => {
  const { namespace, history } = scene;
  const outside = await scene.addNamespace();
  await product.install({ namespaces: [namespace], configMapLocks: [namespace], replicas: 1 });

  const confined = ['configmaps', 'events', 'leases', 'pods'];
  const held = async (where: string) =>
    (await resourcesIn(where)).filter((resource) => [...confined, '*', 'secrets'].includes(resource)).sort();
  assert.deepEqual(await held(namespace), confined);
  for (const other of [outside, 'kube-system', PRODUCT]) assert.deepEqual(await held(other), [], other);
  assert.deepEqual([await isChanged(namespace), await isChanged(outside)], [true, false]);

  // Its successor has no label, so the next test's install finds nothing to report in this namespace.
  const { old, leader, next } = await deployUnawareLeader(scene, { drain: 2 });
  await deletePod(leader);
  await assertReleasedBeforeSigterm(history, leader);
  await next.leader();
  await old.gone(leader);
  await history.assertOneWriter();
  await until('the Event', () => history.events('LockReleased').length > 0);
  assert.deepEqual(await complaints(), []);
});

labTest('with preStop.enabled: false, no pod is changed and locks are released after exit', async (scene) => {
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
});
