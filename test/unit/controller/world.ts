/** A whole controller against an API in memory, with mock timers. Lease writes pass through its own webhook. */
import assert from 'node:assert/strict';
import { EventEmitter, on } from 'node:events';
import { setImmediate as turn } from 'node:timers/promises';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { parseConfig } from '../../../src/config/parse.ts';
import { Controller } from '../../../src/controller/controller.ts';
import { editMetadata } from '../../../src/core/locks/edit.ts';
import { isWatched } from '../../../src/core/locks/stamp.ts';
import { formatMicroTime } from '../../../src/core/time.ts';
import { at, pod } from '../core/fixtures.ts';

const ELECTION = 'lease-handoff.io/election';

export const labelled = (mode, more = {}) =>
  pod({ ...more, metadata: { labels: { [ELECTION]: mode }, ...more.metadata } });

function parse(path) {
  const [, namespace, resource, name] = /\/v1\w*(?:\/namespaces\/([^/]+))?\/(\w+)(?:\/(.+))?$/.exec(path);
  return { namespace, resource, name };
}

/** It has only what the labeller and the Leaders need: patches change a Lease's metadata, or a Leader's spec. */
function fakeApi(mayWrite) {
  const [objects, changes, calls] = [new Map(), new EventEmitter(), []];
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
    call: (path) => put('leaders', find(path), 'DELETED'),
    create(path, body) {
      const { resourceAttributes } = body.spec ?? {};
      if (resourceAttributes)
        return { status: { allowed: resourceAttributes.resource === 'leases' && mayWrite() } };
      return put(parse(path).resource, body);
    },
    patch(path, { metadata, spec }) {
      if (!spec) return put('leases', editMetadata(find(path), metadata));
      assert.equal(parse(path).resource, 'leaders');
      return put('leaders', {
        ...find(path),
        spec: JSON.parse(JSON.stringify(spec, (_, v) => v ?? undefined)),
      });
    },
  };
  const counted = (verb) => async (path, body) => {
    calls.push(`${verb} ${parse(path).resource}`);
    return answers[verb](path, body);
  };
  const api = {
    withReadCheck: () => api,
    ...Object.fromEntries(['get', 'create', 'patch'].map((verb) => [verb, counted(verb)])),
    call: (_method, path) => counted('call')(path),
    async *pages(path, { query } = {}) {
      const { resource, namespace } = parse(path);
      calls.push(`list ${resource}`);
      const prefix = namespace ? `${resource}/${namespace}/` : `${resource}/`;
      const items = [...objects].flatMap(([key, o]) =>
        key.startsWith(prefix) && selects(query, o) ? o : [],
      );
      yield { metadata: { resourceVersion: `${version}` }, items };
    },
    async *watch(path, query, signal) {
      for await (const [event] of on(changes, parse(path).resource, { signal })) {
        if (selects(query, event.object)) yield event;
      }
    },
  };
  return { api, put, calls, read: (resource, id) => objects.get(keyOf(resource, id)) };
}

export async function world(t, { pods = [], leases = [], config = '', mayWrite = () => true } = {}) {
  t.mock.timers.enable({ apis: ['Date', 'setTimeout', 'setInterval'], now: at(20) });
  const { api, put, calls, read } = fakeApi(mayWrite);
  for (const each of pods) put('pods', each);
  for (const each of leases) put('leases', each);
  const failures = [];
  const log = pino(
    { level: 'warn' },
    { write: (line) => failures.push(...[JSON.parse(line).cause ?? []].flat()) },
  );
  const controller = new Controller({ api, config: parseConfig(config), log, registry: new Registry() });
  t.after(() => controller.stop());

  async function settle() {
    await turn();
    await turn();
    assert.deepEqual(failures, []);
  }
  await controller.start();
  await settle();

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
  const leader = ({ metadata }) => read('leaders', { name: metadata.uid })?.spec;
  return { calls, put, lease, leader, write, pass };
}
