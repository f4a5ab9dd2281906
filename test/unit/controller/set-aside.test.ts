/** A whole controller, against a server that forbids one of a namespace's watches and allows every read. */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { ReadableNamespaces } from '../../../src/cluster/cache/readable.ts';
import { Controller } from '../../../src/controller/controller.ts';
import { parseMetrics } from '../../lab/metrics.ts';
import { until } from '../../lab/wait.ts';
import { ended, pod, stamp, UUID } from '../fixtures.ts';
import { mockServer } from '../cluster/client/mock-server.ts';

/** A pod that has crashed, and the lock that it left. */
function objectsOf(namespace) {
  const labels = { 'lease-handoff.io/election': 'after-exit' };
  const metadata = {
    namespace,
    uid: `pod-${namespace}`,
    name: `${namespace}-abc12`,
    generateName: `${namespace}-`,
  };
  const lease = {
    metadata: { namespace, name: 'lock', uid: `lock-${namespace}`, resourceVersion: '1' },
    spec: { holderIdentity: `${metadata.name}_${UUID}`, acquireTime: stamp(10), renewTime: stamp(99) },
  };
  return {
    pods: [pod({ containers: { app: [ended(0, 100)] }, metadata: { ...metadata, labels } })],
    leases: [lease],
  };
}

async function start(t, isForbidden) {
  const { api, next } = await mockServer(t);
  const [released, failures] = [new Set(), []];
  function serve({ request: { method, url }, response, query, answer }) {
    if (url === '/readyz') return answer({});
    const [, namespace, resource, name] = /\/v1\w*(?:\/namespaces\/([^/]+))?\/(\w+)(?:\/([^?]+))?/.exec(url);
    if (url.includes('/subjectaccessreviews')) return answer({ status: { allowed: true } });
    if (method === 'PATCH' && resource === 'leases') released.add(namespace);
    if (method !== 'GET') return answer({});
    const items = (namespace && objectsOf(namespace)[resource]) ?? [];
    if (name) return items[0] ? answer(items[0]) : answer({}, 404);
    if (isForbidden(`${query.watch ? 'watch' : 'list'} ${namespace} ${resource}`)) return answer({}, 403);
    return query.watch ? response.flushHeaders() : answer({ metadata: { resourceVersion: '1' }, items });
  }
  void (async () => {
    for (;;) serve(await next());
  })();
  const config = parseConfig('{namespaces: [kept, torn], configMapLocks: [torn], preStop: {enabled: false}}');
  const registry = new Registry();
  const log = pino({ level: 'warn' }, { write: (line) => failures.push(JSON.parse(line).cause) });
  const controller = new Controller({ api, config, log, registry });
  t.after(() => controller.stop());
  const readable = async (listed_namespace) =>
    parseMetrics(await registry.metrics()).sum('lease_handoff_namespace_readable', { listed_namespace });
  return { controller, released, failures, readable };
}

for (const resource of ['pods', 'leases', 'configmaps']) {
  test(`without one namespace's ${resource} it frees locks elsewhere, and there once it has them`, async (t) => {
    let forbidden = `list torn ${resource}`;
    const { controller, released, failures, readable } = await start(t, (call) => call === forbidden);
    await controller.start();
    await until('a release in kept', () => released.has('kept'));
    // Only in this case does it see both the pod and the lock, and try.
    if (resource === 'configmaps')
      await until('a try', () => failures.some((cause) => /set aside/.test(cause)));
    assert.deepEqual([[...released], await readable('kept'), await readable('torn')], [['kept'], 1, 0]);

    forbidden = '';
    await until('a release in torn', () => released.has('torn'));
    assert.equal(await readable('torn'), 1);
  });
}

test('a watch that is for the whole cluster is never set aside', async (t) => {
  let refusals = 0;
  const { controller, released } = await start(t, (call) => call.endsWith('leaders') && ++refusals);
  void controller.start();
  await until('three refusals', () => refusals >= 3);
  assert.deepEqual([controller.ready, [...released]], [false, []]);
});

test('in a namespace that is set aside, an object is withheld, but not its absence or a list of rivals', async (t) => {
  const { api, next } = await mockServer(t);
  const confined = new ReadableNamespaces(() => [{ namespace: 'torn', setAside: true }]).confine(api);
  const read = async (path, status) => {
    const result = confined.get(`/api/v1/namespaces/${path}`).catch((error) => error.status);
    (await next()).answer('found', status);
    return result;
  };
  assert.equal(await read('torn/pods/a'), 403);
  assert.equal(await read('torn/pods/a', 404), undefined);
  assert.equal(await read('torn/pods/a', 500), 500);
  for (const path of ['torn/pods', 'torn', 'kept/pods/torn']) assert.equal(await read(path), 'found', path);
});
