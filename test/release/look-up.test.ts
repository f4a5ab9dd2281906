/** What counts as there being no such tag. A registry that gives one answer to every look-up stands in for the real ones. */
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { publishedDigest } from '../../release/registry.ts';
import { portOf } from './relay.ts';

async function lookUp(status: number, code?: string): Promise<string | undefined> {
  await using server = createServer((request, response) => {
    if (request.url === '/v2/') return response.end();
    response.writeHead(status).end(code && JSON.stringify({ errors: [{ code, message: 'no' }] }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return await publishedDigest(`127.0.0.1:${portOf(server)}/platform/lease-handoff:1.2.3`);
}

for (const code of ['MANIFEST_UNKNOWN', 'NAME_UNKNOWN', 'NOT_FOUND'])
  test(`${code} says that there is no such tag`, async () =>
    assert.equal(await lookUp(404, code), undefined));

for (const [status, code] of [[401, 'UNAUTHORIZED'], [403, 'DENIED'], [404], [500]] as const) {
  test(`${status} ${code ?? 'with no code'} says nothing of the tag`, () =>
    assert.rejects(lookUp(status, code), new RegExp(`Cannot tell whether.*${code ?? status}`, 's')));
}
