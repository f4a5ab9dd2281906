import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { searchRivals } from '../../../src/holder/rival-search.ts';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { claim, lock, MIRROR, pod, stampedBy, THE_LOCK } from '../fixtures.ts';
import { labelled } from '../controller/world.ts';

const WEB = pod({ name: 'web-0', owner: 'StatefulSet' });
const ON_HOST = pod({ spec: { hostNetwork: true } });
const byName = claim(WEB, [lock({ holder: 'web-0' })]);
const byStamp = (holder) => claim(WEB, [lock({ holder, ...stampedBy(WEB) })]);
const LISTED = 'namespaces: [ns, far]';

/** Each list is named by its namespace, or a star, and its selector. `pages` is the answer to every one. */
async function search(claims, { config = '', pages = [], failing = {} } = {}) {
  const lists = [];
  const api = {
    async *pages(path, { query }) {
      const namespace = /namespaces\/([^/]+)/.exec(path)?.[1] ?? '*';
      lists.push(`${namespace} ${query.fieldSelector ?? 'all'}`);
      if (failing[namespace]) throw new ApiError(failing[namespace], 'refused');
      yield* pages.map((items) => ({ items }));
    },
  };
  return { found: await searchRivals(api, parseConfig(config), claims), lists };
}

const elsewhere = { locks: [{ ...THE_LOCK[0], namespace: 'far' }] };
const underNode = (holder) => claim(holder, [lock({ holder: 'node-1' })], { locks: THE_LOCK });
const ACCOUNT = 'ns spec.serviceAccountName=default';

for (const [title, claims, expected, config] of [
  ['no claim', [], []],
  ['a name', [byName], ['ns all', '* metadata.name=web-0']],
  ['many locks under one name', Array(50).fill(byName), ['ns all', '* metadata.name=web-0']],
  [
    'a lock in another namespace',
    [claim(WEB, [lock({ holder: 'web-0', namespace: 'far' })], elsewhere)],
    ['ns all', 'far all', '* metadata.name=web-0'],
  ],
  ['a stamped name', [byStamp('leader-web-0')], [ACCOUNT, '* metadata.name=web-0']],
  ['a stamped constant', [byStamp('leader,metadata.name=x')], [ACCOUNT]],
  ["the node's name", [underNode(ON_HOST)], ['* spec.nodeName=node-1']],
  [
    'listed namespaces',
    [underNode(ON_HOST)],
    ['ns spec.nodeName=node-1', 'far spec.nodeName=node-1'],
    LISTED,
  ],
  ['a static pod', [underNode(pod({ spec: ON_HOST.spec, metadata: MIRROR }))], ['ns spec.nodeName=node-1']],
]) {
  test(`the lists for ${title}`, async () =>
    assert.deepEqual((await search(claims, { config })).lists, expected));
}

test('it keeps the pods of every page that could have the name, enrolled or not', async () => {
  const pages = [
    [pod({ name: 'web-01' }), pod({ name: 'twin', spec: { hostname: 'web-0' } })],
    [labelled('observe', { name: 'web-0' })],
  ];
  const names = async (each) => {
    const { found } = await search([each], { pages });
    return [...new Set(found.map(({ pod, settings }) => `${pod.metadata.name} ${settings?.mode}`))];
  };
  assert.deepEqual(await names(byName), ['twin undefined', 'web-0 observe']);
  assert.equal((await names(byStamp('constant'))).length, 3);
});

test('a list that fails is no proof that there is no rival, unless a far namespace is forbidden', async () => {
  const failing = (statuses) => search([byName], { config: LISTED, failing: statuses });
  assert.deepEqual((await failing({ far: 403 })).found, []);
  await assert.rejects(failing({ far: 500 }), ApiError);
  await assert.rejects(failing({ ns: 403 }), ApiError);
});
