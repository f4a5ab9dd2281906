import assert from 'node:assert/strict';
import { test } from 'node:test';
import { judgeApiServers } from '../../../../src/cli/check/checks/api-servers.ts';

const [A, B] = ['10.0.0.1:6443', '10.0.0.2:6443'];
const at = (...seconds) => seconds.map((second) => new Date(second * 1000).toISOString());
const reaches = (...reach) => ({ type: 'answered', reach });
const [a, b] = [A, B].map((address) => ({ address, reached: true }));
const two = (...replicas) => ({ listed: [A, B], renewals: at(100, 104), replicas });

for (const [name, facts, expected] of [
  ['one server', { listed: [A], renewals: at(100) }, /^ok: .*one API server/],
  ['the Lease of a server that is gone', { listed: [A], renewals: at(20, 100) }, /^ok/],
  ['a load balancer', { listed: [A], renewals: at(95, 100, 103) }, /^warning: 3 API servers run, .* lists 1/],
  ['two that both replicas reach', two(reaches(a, b), reaches(a, b)), /^ok: .*each of 2 API servers/],
  [
    'one that one replica does not reach',
    two(reaches(a, b), reaches(a, { address: B, reached: false, cause: 'timed out' })),
    /^warning: the controller cannot reach 10.0.0.2:6443 \(timed out\)$/,
  ],
  ['a controller that may not list them', two(reaches()), /^warning: .*does not know of it/],
  ['a replica that cannot be asked', two({ type: 'silent', cause: 'forbidden' }), /^warning: .*forbidden/],
  ['no replica', two(), /^warning: no replica/],
]) {
  test(`api-servers: ${name}`, () => {
    const { result, message } = judgeApiServers({ replicas: [], ...facts });
    assert.match(`${result}: ${message}`, expected);
  });
}
