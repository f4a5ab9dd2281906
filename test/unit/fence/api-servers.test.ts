import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as turn } from 'node:timers/promises';
import { pino } from 'pino';
import { ApiServers } from '../../../src/fence/api-servers.ts';
import { addressesOf } from '../../../src/fence/rules/endpoint-slice.ts';
import { ApiError } from '../../../src/cluster/client/errors.ts';

function setUp(answers, running = 1) {
  const api = { at: (address) => ({ address, get: answers[address], close() {} }) };
  const servers = new ApiServers({ api, log: pino({ level: 'silent' }) });
  servers.count(running);
  return { servers, asked: () => servers.toAsk().map(({ address = 'usual' }) => address) };
}
const answers = async () => ({});
const SPREAD = Array(8).fill('usual');

test('a slice gives one address for each server, with IPv6 in brackets', () => {
  const endpoints = [['fd00::1', 'fd00::9'], ['10.0.0.1'], ['10.0.0.1']].map((addresses) => ({ addresses }));
  const ports = [{ name: 'https', port: 6443 }];
  assert.deepEqual(addressesOf({ endpoints, ports }), ['10.0.0.1:6443', '[fd00::1]:6443']);
  assert.deepEqual(addressesOf({ endpoints: null, ports: null }), []);
});

test("a server is asked on the slice's https port, or else on 443", () => {
  const endpoints = [{ addresses: ['10.0.0.1'] }];
  const other = { name: 'metrics', port: 9090 };
  assert.deepEqual(addressesOf({ endpoints, ports: [other, { name: 'https', port: 6443 }] }), [
    '10.0.0.1:6443',
  ]);
  assert.deepEqual(addressesOf({ endpoints, ports: [other] }), ['10.0.0.1:443']);
});

test('a single server is not asked apart, and one that leaves the list is asked no more', () => {
  const { servers, asked } = setUp({ a: answers, b: answers, c: answers });
  servers.accept(['a']);
  assert.deepEqual(asked(), []);
  servers.accept(['a', 'b', 'c']);
  servers.accept(['a', 'c']);
  assert.deepEqual(asked(), ['a', 'c']);
});

test('a new server is asked until it is found unreachable, and any answer shows that it can be reached', async () => {
  const { servers, asked } = setUp({
    hidden: () => Promise.reject(new Error('timed out')),
    busy: () => Promise.reject(new ApiError(429, 'later')),
  });
  servers.accept(['busy', 'hidden']);
  assert.deepEqual(asked(), ['busy', 'hidden']);
  await turn();
  assert.deepEqual(asked(), ['busy', ...SPREAD]);
  assert.deepEqual(servers.reach()[1], { address: 'hidden', reached: false, cause: 'timed out' });
  servers.accept([]);
});

test('a server that has answered once is still asked when it comes back silent', async () => {
  const calls = [answers, () => Promise.reject(new Error('timed out'))];
  const { servers, asked } = setUp({ a: answers, b: () => calls.shift()() });
  for (const listed of [['a', 'b'], ['a'], ['a', 'b']]) {
    servers.accept(listed);
    await turn();
  }
  assert.deepEqual(asked(), ['a', 'b']);
});

for (const [title, running] of [
  ['more servers run than are listed', 3],
  ['the install may not count the servers', 0],
]) {
  test(`where ${title}, the usual address is asked over several new connections`, (t) => {
    t.mock.timers.enable({ apis: ['setTimeout'] });
    const { servers, asked } = setUp({}, running);
    servers.accept(['balancer']);
    assert.deepEqual(asked(), SPREAD);
    const clients = servers.toAsk();
    assert.equal(new Set([...clients, ...servers.toAsk()]).size, 8);
    t.mock.timers.tick(1000);
    assert.equal(new Set([...clients, ...servers.toAsk()]).size, 16);
  });
}
