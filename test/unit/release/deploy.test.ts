/** What `npm run deploy` makes of the install that it finds. */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { choosePlace } from '../../../release/deploy/target.ts';
import { keepValues, planCertificate } from '../../../release/deploy/values.ts';
import type { InstallSearch } from '../../../src/cli/cluster.ts';

const installed = (metadata: object) =>
  ({ state: 'installed', configMap: { metadata: { namespace: 'ops', ...metadata } } }) as InstallSearch;
const BY_HELM = { annotations: { 'meta.helm.sh/release-name': 'handoff' } };

test('an install is upgraded where it is, under its own name', () => {
  assert.deepEqual(choosePlace(installed(BY_HELM), undefined), {
    namespace: 'ops',
    release: 'handoff',
    isNew: false,
  });
  assert.partialDeepStrictEqual(choosePlace({ state: 'absent' }, 'ops'), { namespace: 'ops', isNew: true });
});

test("no second install is made, and no other tool's is taken over", () => {
  const byFlux = { ...BY_HELM, labels: { 'helm.toolkit.fluxcd.io/name': 'handoff' } };
  assert.throws(
    () => choosePlace(installed(BY_HELM), 'other'),
    /namespace ops, and a cluster takes only one/,
  );
  assert.throws(() => choosePlace(installed({}), undefined), /Helm did not make/);
  assert.throws(() => choosePlace(installed(byFlux), undefined), /Flux manages/);
  assert.throws(() => choosePlace({ state: 'unknown', cause: 'it is hidden' }, undefined), /it is hidden/);
});

test('values are kept, but for those that would hold back the new images', () => {
  const earlier = {
    replicas: 3,
    registry: 'mirror.example.com',
    image: { tag: '0.1.0', digest: 'sha256:01', repository: 'own', pullPolicy: 'Always' },
    shim: { image: 'own:1', pullSecrets: ['pull'] },
  };
  assert.deepEqual(keepValues(earlier, true), {
    kept: { ...earlier, image: { repository: 'own', pullPolicy: 'Always' } },
    dropped: ['image.tag', 'image.digest'],
  });
  assert.deepEqual(keepValues(earlier, false).kept, {
    replicas: 3,
    image: { pullPolicy: 'Always' },
    shim: { pullSecrets: ['pull'] },
  });
});

const earlier = { tls: { certManager: false, caBundle: 'old' }, earlierBundle: 'old' };
const [ours, theirs] = [true, false].map((isOurs) => ({ secret: { ca: 'stored', isOurs } }));

for (const [title, facts, source, caBundle] of [
  ['a first install', {}, 'new', ''],
  ['one beside cert-manager', { hasCertManager: true }, 'cert-manager', ''],
  ['one that declines it', { hasCertManager: true, tls: { certManager: false } }, 'new', ''],
  ["one with the user's CA", { hasCertManager: true, tls: { caBundle: 'own' } }, 'user', 'own'],
  ['one after an uninstall', theirs, 'secret', 'stored'],
  ['cert-manager came later', { ...earlier, ...ours, hasCertManager: true }, 'secret', 'stored'],
  [
    'a change to it',
    { ...earlier, ...ours, tls: { certManager: true, caBundle: 'old' } },
    'cert-manager',
    '',
  ],
  ["the user's own Secret", { ...earlier, ...theirs }, 'secret', 'old'],
  ['the Secret was deleted', earlier, 'new', 'old'],
] as const) {
  test(`the certificate: ${title}`, () =>
    assert.deepEqual(planCertificate({ tls: undefined, hasCertManager: false, ...facts }), {
      source,
      caBundle,
    }));
}
