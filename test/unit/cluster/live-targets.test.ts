/** The cache while targets change, against an API whose lists can be held back or forbidden. */
import assert from 'node:assert/strict';
import { EventEmitter, on, once } from 'node:events';
import { test } from 'node:test';
import { setImmediate as turn } from 'node:timers/promises';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { ClusterCache } from '../../../src/cluster/cache/cluster.ts';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { until } from '../../lab/wait.ts';
import { pod } from '../fixtures.ts';

const GOLD = { matchLabels: { tier: 'gold' } };
const target = (app, more = {}) => ({
  ...(!more.namespaceSelector && { namespace: 'team-*' }),
  selector: { matchLabels: { app } },
  election: 'after-exit',
  ...more,
});
const podOf = (namespace, app) =>
  pod({ metadata: { namespace, name: app, uid: `${namespace}/${app}`, labels: { app } } });
const namespaceOf = (name, labels) => ({ metadata: { name, uid: name, resourceVersion: '1', labels } });
const configMapOf = (text) => ({
  metadata: { namespace: 'home', name: 'settings', uid: 'settings', resourceVersion: '1' },
  data: { 'config.yaml': text },
});

async function start(t, targets, { file = targets, namespaces = [] } = {}) {
  const textOf = (targets) => JSON.stringify({ targets, namespaces, preStop: { enabled: false } });
  const objects = {
    configmaps: [configMapOf(textOf(targets))],
    namespaces: [namespaceOf('team-a', { tier: 'gold' }), namespaceOf('team-b')],
    pods: ['team-a', 'team-b', 'other'].flatMap((name) => ['x', 'y'].map((app) => podOf(name, app))),
  };
  const [changes, open, events] = [new EventEmitter().setMaxListeners(0), new Set(), []];
  const server = { beforeList: async () => {} };
  const scopeOf = (path, { labelSelector, fieldSelector } = {}) => {
    const [, namespace, resource] = /(?:\/namespaces\/([^/]+))?\/(\w+)$/.exec(path);
    const has = ({ metadata }) =>
      (!namespace || metadata.namespace === namespace) &&
      (!labelSelector || labelSelector.includes(`(${metadata.labels.app})`)) &&
      (!fieldSelector || fieldSelector === `metadata.name=${metadata.name}`);
    return { resource, has, title: [resource, namespace, labelSelector].filter(Boolean).join(' ') };
  };
  const api = {
    create: async (_path, event) => events.push(event),
    get: async (path) => objects.namespaces.find(({ metadata }) => path.endsWith(`/${metadata.name}`)),
    async *pages(path, { query }) {
      const { resource, has, title } = scopeOf(path, query);
      await server.beforeList(title);
      yield { metadata: { resourceVersion: '1' }, items: objects[resource]?.filter(has) };
    },
    async *watch(path, query, signal, onOpen) {
      const { resource, has, title } = scopeOf(path, query);
      const entry = { title };
      open.add(entry);
      onOpen();
      try {
        for await (const [object] of on(changes, resource, { signal })) {
          if (has(object)) yield { type: 'MODIFIED', object };
        }
      } finally {
        open.delete(entry);
      }
    },
  };
  const home = { installNamespace: 'home', configMap: 'settings' };
  const cache = new ClusterCache(api, parseConfig(textOf(file)), pino({ level: 'silent' }), home);
  const [stop, seenGone] = [new AbortController(), []];
  t.after(() => stop.abort());
  cache.on('pod', ({ metadata: { uid } }) => cache.pods.get(uid)?.goneAt && seenGone.push(uid));
  await cache.start(stop.signal);
  const change = (resource, object) => {
    changes.emit(resource, object);
    return turn();
  };
  return {
    ...{ cache, server, objects, events, seenGone, change },
    declare: (targets) => change('configmaps', configMapOf(textOf(targets))),
    enrolled: () =>
      cache.pods
        .all()
        .map(({ pod, settings }) => `${pod.metadata.uid} ${settings.mode}`)
        .sort(),
    watches: () =>
      [...open]
        .map(({ title }) => title)
        .filter((title) => /^(pods(?!.*election)|namespaces)/.test(title))
        .sort(),
  };
}

test('it starts with the targets of the ConfigMap, and keeps only the pods that they select', async (t) => {
  const { cache, enrolled } = await start(t, [target('x')], { file: [target('y')] });
  assert.deepEqual(enrolled(), ['team-a/x after-exit', 'team-b/x after-exit']);
  const kept = cache.targets.reflectors.flatMap(({ items }) => [...items.keys()]);
  assert.deepEqual(kept, ['team-a/x', 'team-b/x']);
});

test('pods drop out at once, but join and leave observe only when every new watch has listed', async (t) => {
  const named = (app, namespace, election = 'after-exit') => target(app, { namespace, election });
  const { server, declare, enrolled, watches, seenGone } = await start(t, [
    named('x', 'team-a'),
    named('x', 'team-b', 'observe'),
    named('x', 'other'),
  ]);
  const gate = new EventEmitter();
  server.beforeList = (title) => title === 'pods team-b app in (y)' && once(gate, 'open');
  await declare([target('x'), named('y', 'team-a'), named('y', 'team-b')]);
  assert.deepEqual(enrolled(), ['team-a/x after-exit', 'team-b/x observe']);

  gate.emit('open');
  await turn();
  assert.deepEqual(
    enrolled(),
    ['team-a/x', 'team-a/y', 'team-b/x', 'team-b/y'].map((uid) => `${uid} after-exit`),
  );
  assert.deepEqual(watches(), ['pods app in (x)', 'pods team-a app in (y)', 'pods team-b app in (y)']);
  assert.deepEqual(seenGone, []);
});

test("a new target's watch is no break in contact with the API server", async (t) => {
  const { cache, declare, enrolled } = await start(t, []);
  const since = await until('contact', () => cache.contactSince);
  await declare([target('x', { namespace: 'team-a' })]);
  assert.deepEqual(enrolled(), ['team-a/x after-exit']);
  assert.equal(cache.contactSince, since);
});

test('a list that ends after its target was removed enrols nothing', async (t) => {
  const { server, declare, enrolled, watches } = await start(t, []);
  const gate = new EventEmitter();
  server.beforeList = () => once(gate, 'open');
  await declare([target('x')]);
  await declare([]);
  gate.emit('open');
  await turn();
  assert.deepEqual([enrolled(), watches()], [[], []]);
});

for (const namespaces of [[], ['team-a', 'team-b']]) {
  test(`a namespaceSelector waits for its right and follows labels, with namespaces: [${namespaces}]`, async (t) => {
    const { cache, server, declare, change, enrolled, watches } = await start(t, [], { namespaces });
    server.beforeList = (title) => title === 'namespaces' && Promise.reject(new ApiError(403, 'forbidden'));
    await declare([target('x', { namespaceSelector: GOLD }), target('y', { namespace: '*-b' })]);
    assert.deepEqual(enrolled(), ['team-b/y after-exit']);
    assert.notEqual(cache.contactSince, undefined, 'a forbidden watch counts as an outage');

    server.beforeList = () => {};
    await until('the selector to take effect', () => enrolled().includes('team-a/x after-exit'));
    await change('namespaces', namespaceOf('team-b', { tier: 'gold' }));
    await change('namespaces', namespaceOf('team-a'));
    assert.deepEqual(enrolled(), ['team-b/x after-exit', 'team-b/y after-exit']);
    await declare([]);
    assert.deepEqual([enrolled(), watches()], [[], []]);
  });
}

test('admission knows the labels of a namespace that the watch has not shown yet', async (t) => {
  const { cache, objects } = await start(t, [target('x', { namespaceSelector: GOLD })]);
  objects.namespaces.push(namespaceOf('new', { tier: 'gold' }));
  const [{ resolved }] = await cache.targets.forNewPod('new');
  assert.deepEqual([...resolved.selected], ['new']);
});

test('a bad ConfigMap keeps the last good targets, and says so', async (t) => {
  const { cache, change, declare, enrolled, events } = await start(t, [target('x', { namespace: 'other' })]);
  const registry = new Registry();
  cache.targets.registerGauge(registry);
  for (const text of [
    'targets: [',
    '',
    JSON.stringify({ targets: [target('y', { election: 'prestop' })] }),
  ]) {
    await change('configmaps', configMapOf(text));
    assert.deepEqual(enrolled(), ['other/x after-exit']);
  }
  assert.equal(events.length, 3);
  assert.match(
    events[2].message,
    /last good targets stay in force \(targets\[0].election: .*\[config-invalid]$/,
  );
  assert.match(await registry.metrics(), /^lease_handoff_config_followed 0$/m);
  await declare([]);
  assert.match(await registry.metrics(), /^lease_handoff_config_followed 1$/m);
});
