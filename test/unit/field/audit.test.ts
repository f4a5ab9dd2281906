import assert from 'node:assert/strict';
import { test } from 'node:test';
import { longestStandstill, writesOf, writesOutOfTurn } from '../../field/audit.ts';

const write = (pod: string, received: number, resource = 'pods') => ({
  pod,
  received,
  answered: received + 5,
  object: { resource },
});

const lease = { namespace: 'apps', name: 'lock' };
const lock = (pod: string, received: number) => ({
  ...write(pod, received),
  object: { resource: 'leases', ...lease },
});

const event = (
  name: string,
  { username = 'app', code = 200, query = '', resource = 'pods', message = '', second = 0 } = {},
) => ({
  user: {
    username,
    extra: {
      'authentication.kubernetes.io/pod-name': [name],
      'authentication.kubernetes.io/pod-uid': [`uid-${name}`],
    },
  },
  responseStatus: { code, message },
  requestURI: `/api/v1/${resource}${query}`,
  objectRef: { resource },
  requestReceivedTimestamp: `2026-01-01T00:00:0${second}.000000Z`,
  stageTimestamp: `2026-01-01T00:00:0${second}.005000Z`,
});

test("the account's accepted and abandoned writes count, without dry runs and Events", () => {
  const events = [
    event('accepted'),
    event('abandoned', { code: 504 }),
    event('stranger', { username: 'other' }),
    event('fenced', { code: 403 }),
    event('dry', { query: '?dryRun=All' }),
    event('event', { resource: 'events' }),
  ];
  assert.deepEqual(
    writesOf(events, 'app').map(({ pod }) => pod),
    ['accepted', 'abandoned'],
  );
});

test('only an abandoned write that came after the fence refused its own pod is left out', () => {
  const message =
    "ValidatingAdmissionPolicy 'lease-handoff-fence' with binding 'lease-handoff-fence' denied request";
  const events = [
    event('a', { code: 504, second: 1 }),
    event('a', { code: 403, second: 2, message }),
    event('b', { code: 403, second: 2, message: 'RBAC' }),
    event('a', { code: 504, second: 3 }),
    event('b', { code: 504, second: 4 }),
    event('a', { second: 5 }),
    {
      ...event('controller', { username: 'other', code: 403, second: 5, message }),
      impersonatedUser: event('b').user,
    },
    event('b', { code: 504, second: 6 }),
  ];
  assert.deepEqual(
    writesOf(events, 'app').map(({ pod, received }) => `${pod} ${new Date(received).getUTCSeconds()}`),
    ['a 1', 'b 4', 'a 5'],
  );
});

test('a write that arrives after a successor took the lock is out of turn', () => {
  const inTurn = [lock('a', 0), write('a', 100), lock('b', 200), write('b', 300)];
  assert.deepEqual(writesOutOfTurn(inTurn, { lease }), []);
  assert.deepEqual(writesOutOfTurn([...inTurn, write('a', 310)], { lease }), [write('a', 310)]);
  assert.deepEqual(writesOutOfTurn([...inTurn, lock('a', 400), write('a', 500)], { lease }), []);
});

test("a successor's held request ends the old turn with its answer", () => {
  const held = { ...lock('b', 200), answered: 900 };
  const writes = [lock('a', 0), held, lock('a', 300), write('a', 500), write('b', 950), write('a', 960)];
  assert.deepEqual(writesOutOfTurn(writes, { lease }), [write('a', 960)]);
});

test('an abandoned request for the lock ends no turn, but abandoned work can be out of turn', () => {
  const [asked, late] = [lock('b', 100), write('a', 400)].map((each) => ({ ...each, abandoned: true }));
  const writes = [lock('a', 0), asked, write('a', 200), lock('b', 300), late];
  assert.deepEqual(writesOutOfTurn(writes, { lease }), [late]);
});

test('a pod that never led may write only what every replica writes', () => {
  const writes = [lock('a', 0), write('b', 100, 'secrets'), write('a', 200)];
  assert.deepEqual(writesOutOfTurn(writes, { lease, unledResources: ['secrets'] }), []);
  assert.deepEqual(writesOutOfTurn(writes, { lease }), [write('b', 100, 'secrets')]);
});

test('the work stands still only while a piece waits, and a lost piece waits until the work goes on', () => {
  const piece = (asked: number, finished?: number) => ({ name: `${asked}`, asked, finished });
  assert.equal(longestStandstill([piece(0, 100), piece(9000, 9200)]), 0.2);
  assert.equal(longestStandstill([piece(0, 100), piece(1000, 6100), piece(2000, 6000)]), 5);
  assert.equal(
    longestStandstill([piece(0, 100), piece(1000), piece(2000), piece(3000, 3100), piece(9000, 9100)]),
    2.1,
  );
});
