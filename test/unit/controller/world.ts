/** A whole controller against an API in memory, with mock timers. Lease writes pass through its own webhook. */
import assert from 'node:assert/strict';
import { EventEmitter, on } from 'node:events';
import { setImmediate as turn } from 'node:timers/promises';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { Controller } from '../../../src/controller/controller.ts';
import { editMetadata } from '../../../src/model/locks/edit.ts';
import { isWatched } from '../../../src/model/locks/stamp.ts';
import { formatMicroTime } from '../../../src/model/time.ts';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { at, ended, pod, statuses } from '../fixtures.ts';
import { mockClocks } from '../clocks.ts';

const ELECTION = 'lease-handoff.io/election';

export const labelled = (mode, more = {}) =>
  pod({ ...more, metadata: { labels: { [ELECTION]: mode }, ...more.metadata } });

/** The same pod once its container has ended for good, at this second. */
export const exited = ({ metadata, spec, status }, second) => ({
  metadata,
  spec,
  status: { ...status, phase: 'Failed', containerStatuses: statuses({ app: [ended(0, second)] }) },
});

function parse(path) {
  const [, namespace, resource, name] = /\/v1\w*(?:\/namespaces\/([^/]+))?\/(\w+)(?:\/(.+))?$/.exec(path);
  return { namespace, resource, name };
}

/** A Lease's last write, as the API server notes it. */
export const writtenBy = (manager) => [{ manager, fieldsV1: { 'f:spec': { 'f:renewTime': {} } } }];

/** It has only what the controller's own writes need. `refuse` may throw for any call, and delay any but a list. */
function fakeApi({ mayWrite, mayImpersonate, refuse }) {
  const [objects, changes, calls] = [new Map(), new EventEmitter().setMaxListeners(0), []];
  let version = 1;
  const keyOf = (resource, { namespace, name }) => [resource, namespace, name].join('/');
  const find = (path) => objects.get(keyOf(parse(path).resource, parse(path)));
  function put(resource, given, type = 'MODIFIED') {
    const key = keyOf(resource, given.metadata);
    const object = { ...given, metadata: { uid: key, ...given.metadata, resourceVersion: `${++version}` } };
    if (type === 'DELETED') objects.delete(key);
    else objects.set(key, object);
    changes.emit(resource, { type, object });
    return object;
  }
  const selects = ({ labelSelector } = {}, { metadata }) =>
    !labelSelector || metadata.labels?.[labelSelector];
  const answers = {
    get: find,
    call(path) {
      if (!find(path)) throw new ApiError(404, 'it is gone');
      return put(parse(path).resource, find(path), 'DELETED');
    },
    create(path, body) {
      const { resourceAttributes } = body.spec ?? {};
      if (resourceAttributes?.verb.startsWith('impersonate'))
        return { status: { allowed: mayImpersonate() } };
      if (resourceAttributes)
        return { status: { allowed: resourceAttributes.resource === 'leases' && mayWrite() } };
      if (objects.has(keyOf(parse(path).resource, body.metadata))) throw new ApiError(409, 'it exists');
      return put(parse(path).resource, JSON.parse(JSON.stringify(body)));
    },
    patch(path, { metadata, spec, ...fields }) {
      const [{ resource }, old] = [parse(path), find(path)];
      if (resource === 'handoverhistories' || (resource === 'leases' && spec)) {
        if (metadata.resourceVersion !== old.metadata.resourceVersion)
          throw new ApiError(409, 'it has changed');
        if (!spec) return put(resource, { ...old, ...JSON.parse(JSON.stringify(fields)) });
        const released = { ...old.metadata, managedFields: writtenBy('lease-handoff') };
        return put(resource, { metadata: released, spec: { ...old.spec, ...spec } });
      }
      if (!spec) return put(resource, editMetadata(old, metadata));
      assert.equal(resource, 'leaders');
      return put('leaders', {
        ...find(path),
        spec: JSON.parse(JSON.stringify(spec, (_, v) => v ?? undefined)),
      });
    },
  };
  const counted = (verb) => async (path, body, options?) => {
    calls.push(`${verb} ${parse(path).resource}`);
    await refuse(verb, parse(path).resource, { path, body });
    return verb === 'patch' && options?.query?.dryRun ? find(path) : answers[verb](path, body);
  };
  const api = {
    withReadCheck: () => api,
    at: () => ({ ping: async () => {}, close() {} }),
    ...Object.fromEntries(['get', 'create', 'patch'].map((verb) => [verb, counted(verb)])),
    call: async (_method, path) => (path === '/version' ? { gitVersion: 'v1.34.0' } : counted('call')(path)),
    list: async (path, options) => (await api.pages(path, options).next()).value.items,
    async *pages(path, { query } = {}) {
      const { resource, namespace } = parse(path);
      calls.push(`list ${resource}`);
      refuse('list', resource);
      const prefix = namespace ? `${resource}/${namespace}/` : `${resource}/`;
      const items = [...objects].flatMap(([key, o]) =>
        key.startsWith(prefix) && selects(query, o) ? o : [],
      );
      yield { metadata: { resourceVersion: `${version}` }, items };
    },
    async *watch(path, query, signal, onOpen) {
      onOpen();
      for await (const [event] of on(changes, parse(path).resource, { signal })) {
        if (selects(query, event.object)) yield event;
      }
    },
  };
  const all = (resource) => [...objects].flatMap(([key, o]) => (key.startsWith(`${resource}/`) ? o : []));
  /** Each watch must then list again, and so skips what changes until `refuse` lets it. */
  const breakWatches = () => changes.emit('error', new ApiError(410, 'too old'));
  return { api, put, calls, all, breakWatches, read: (resource, id) => objects.get(keyOf(resource, id)) };
}

export async function world(t, options = {}) {
  const {
    pods = [],
    leases = [],
    config = '',
    replicas = 1,
    mayWrite = () => true,
    mayImpersonate = () => false,
    refuse = () => {},
  } = options;
  mockClocks(t, { apis: ['Date', 'setTimeout', 'setInterval'], now: at(20) });
  const { api, put, calls, all, read, breakWatches } = fakeApi({ mayWrite, mayImpersonate, refuse });
  for (const each of pods) put('pods', each);
  for (const each of leases) put('leases', each);
  const [lines, registries] = [[], []];
  const log = pino({ level: 'info' }, { write: (line) => lines.push(JSON.parse(line)) });

  async function settle() {
    await turn();
    await turn();
    const failures = lines.flatMap(({ cause, err }) => cause ?? err?.stack ?? []);
    if (!options.refuse) assert.deepEqual(failures, []);
  }

  async function addReplica() {
    const registry = new Registry();
    const replica = new Controller({ api, config: parseConfig(config), log, registry });
    registries.push(registry);
    t.after(() => replica.stop());
    await replica.start();
    await settle();
    return replica;
  }
  const controller = await addReplica();
  while (registries.length < replicas) await addReplica();

  const lease = (name = 'lock', namespace = 'ns') => read('leases', { namespace, name });

  /** Acquires or renews. `by` is the pod whose token is used. */
  async function write(holder, { by, name = 'lock', namespace = 'ns', metadata, spec } = {}) {
    const [old, now] = [lease(name, namespace), formatMicroTime(Date.now())];
    const acquireTime = old?.spec.holderIdentity === holder ? old.spec.acquireTime : now;
    const next = {
      metadata: { namespace, name, ...old?.metadata, ...metadata },
      spec: { holderIdentity: holder, leaseDurationSeconds: 15, acquireTime, renewTime: now, ...spec },
    };
    const writer = by?.metadata.uid ?? 'not-a-pod';
    put('leases', isWatched(next) ? controller.stamp({ old, lease: next, writer }) : next);
    await settle();
  }

  /** Lets time pass in steps of 2 s, each of which ends with `each`. */
  async function pass(seconds, each = settle) {
    for (let passed = 0; passed < seconds; passed += 2) {
      t.mock.timers.tick(2000);
      await settle();
      await each();
    }
  }

  /** Lets exactly this time pass. */
  async function step(seconds) {
    for (let left = Math.round(seconds * 1000); left > 0; left -= 500) {
      await settle();
      t.mock.timers.tick(Math.min(left, 500));
    }
    await settle();
  }
  const leader = ({ metadata }) => read('leaders', { name: metadata.uid })?.spec;
  const events = (kind) => all('events').filter(({ involvedObject }) => involvedObject.kind === kind);

  /** The sum, over all replicas, of the series that have this name and these labels. */
  async function metric(name, labels = {}) {
    const families = await Promise.all(registries.map((registry) => registry.getMetricsAsJSON()));
    return families
      .flat()
      .flatMap((family) => family.values.filter(({ metricName = family.name }) => metricName === name))
      .filter((series) => Object.entries(labels).every(([key, value]) => series.labels[key] === value))
      .reduce((sum, { value }) => sum + value, 0);
  }
  return {
    controller,
    events,
    metric,
    calls,
    put,
    all,
    lease,
    leader,
    write,
    pass,
    step,
    lines,
    registries,
    addReplica,
    breakWatches,
  };
}
