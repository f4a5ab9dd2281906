/** The label that takes the Fence and its backup out of their bindings must never stand beside an entry or a copy. */
import assert from 'node:assert/strict';
import { EventEmitter } from 'node:events';
import { test } from 'node:test';
import { pino } from 'pino';
import { monotonicNow } from '../../../src/cluster/client/clock.ts';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { unmarkIdle } from '../../../src/fence/idle.ts';
import { Keeper, reconcileBackup } from '../../../src/fence/keeper.ts';
import { Raiser } from '../../../src/fence/raiser.ts';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { editMetadata } from '../../../src/model/locks/edit.ts';
import { IDLE_LABEL } from '../../../src/model/names.ts';
import { UUID } from '../fixtures.ts';

const ENTRY = { namespace: 'ns', name: 'web', locks: ['ns/lock=web'] };

/** The cache shows the server's objects only at `sync`. */
function setUp() {
  const server = {
    fence: { metadata: { name: 'default', uid: 'a', resourceVersion: '1' }, pods: {} },
    installNamespace: { metadata: { name: 'home', resourceVersion: '1' } },
  };
  const read = async () => server.fence;
  async function patch(path, { metadata = {}, pods }) {
    const key = path.includes('/fences/') ? 'fence' : 'installNamespace';
    const { resourceVersion } = server[key].metadata;
    if ((metadata.resourceVersion ?? resourceVersion) !== resourceVersion) throw new ApiError(409, 'changed');
    const next = editMetadata(server[key], metadata);
    server[key] = {
      metadata: { ...next.metadata, resourceVersion: `${Number(resourceVersion) + 1}` },
      pods: { ...next.pods, ...pods },
    };
  }
  const cache = Object.assign(new EventEmitter(), server, {
    ...{ fenceInPlace: true, backupInPlace: true },
    pods: new Map([[UUID, {}]]),
    locks: { lease: () => undefined },
  });
  const [api, log] = [{ get: read, call: read, patch }, pino({ level: 'silent' })];
  const parts = {
    api,
    cache,
    log,
    holds: { hold: async () => {} },
    config: parseConfig(''),
    installNamespace: 'home',
  };
  const sync = () => Object.assign(cache, server);
  return {
    server,
    parts,
    sync,
    keep: () => Promise.all([new Keeper(parts).reconcile(), reconcileBackup(parts)]),
    raise: () => new Raiser(parts).raise(UUID, ENTRY, monotonicNow() + 60_000),
    idle: () => Object.values(server).map(({ metadata }) => IDLE_LABEL in (metadata.labels ?? {})),
  };
}

test('the label goes with the write that adds an entry or a copy, and comes back once they are gone', async () => {
  const { server, parts, sync, keep, raise, idle } = setUp();
  await keep();
  assert.deepEqual(idle(), [true, true]);
  sync();
  await raise();
  assert.deepEqual(idle(), [false, true]);
  sync();
  await reconcileBackup(parts);
  assert.deepEqual(idle(), [false, false]);
  sync();
  await keep();
  assert.deepEqual(idle(), [false, false]);
  server.fence.pods = {};
  for (let round = 0; round < 2; round++) await (sync(), keep());
  assert.deepEqual(idle(), [true, true]);
});

test('a replica whose cache lags cannot label what is in use', async () => {
  const { parts, keep, raise, idle, server } = setUp();
  await raise();
  await reconcileBackup({ ...parts, cache: { ...parts.cache, fence: server.fence } });
  await keep();
  assert.deepEqual(idle(), [false, false]);
});

test('an entry that was added beside the label takes it off', async () => {
  const { server, sync, keep, idle } = setUp();
  await keep();
  server.fence.pods = { [UUID]: ENTRY };
  await (sync(), keep());
  assert.deepEqual(idle(), [false, false]);
});

test('the Namespace loses the label with its policy, and a refusal of the label is no failure', async () => {
  const { parts, sync, keep, idle } = setUp();
  await keep();
  sync().backupInPlace = false;
  await keep();
  assert.deepEqual(idle(), [true, false]);
  sync().backupInPlace = true;
  parts.api.patch = () => Promise.reject(new ApiError(400, 'denied'));
  await assert.doesNotReject(keep());
});

test('a replica that stops leaves no label for an earlier release to overlook', async () => {
  const { parts, keep, idle } = setUp();
  await keep();
  await unmarkIdle(parts);
  assert.deepEqual(idle(), [false, false]);
});
