import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { z } from 'zod';
import { NAMESPACE, render, ROOT, STATIC_TARGET } from './helm.ts';

const { one, all, pod } = render({ targets: [STATIC_TARGET], tls: { secretName: 'serving' } });
const leaf = one('Certificate').spec;
const ca = one('Certificate', 'lease-handoff-ca').spec;

test('the pods mount a leaf for the Service, from a CA that is self-signed', () => {
  assert.deepEqual(leaf.dnsNames, [`lease-handoff.${NAMESPACE}.svc`]);
  assert.deepEqual([leaf.secretName, pod.spec.volumes[1].secret.secretName], ['serving', 'serving']);
  assert.deepEqual(one('Issuer', leaf.issuerRef.name).spec, { ca: { secretName: ca.secretName } });
  assert.equal(ca.isCA, true);
  assert.deepEqual(one('Issuer', ca.issuerRef.name).spec, { selfSigned: {} });
});

test('no leaf outlives its CA, whose key survives a renewal', () => {
  assert.ok(parseInt(leaf.duration) < parseInt(ca.renewBefore));
  assert.equal(ca.privateKey.rotationPolicy, 'Never');
});

test('the CA is injected into both webhooks, which have no caBundle for a sync to reset', () => {
  for (const kind of ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration']) {
    const { metadata, webhooks } = one(kind);
    assert.deepEqual(metadata.annotations, {
      'admissions.enforcer/disabled': 'true',
      'cert-manager.io/inject-ca-from': `${NAMESPACE}/lease-handoff`,
    });
    assert.deepEqual(Object.keys(webhooks[0].clientConfig), ['service']);
  }
});

const CRDS = join(ROOT, '../shared/cert-manager');

/** The API server drops a field that the schema does not name, so here that is an error. */
function schemaOf(file: string) {
  const [version] = parse(readFileSync(join(CRDS, file), 'utf8')).spec.versions;
  const closed = JSON.stringify(version.schema.openAPIV3Schema.properties.spec, (_key, value) =>
    value?.type === 'object' ? { additionalProperties: false, ...value } : value,
  );
  return { apiVersion: `cert-manager.io/${version.name}`, spec: z.fromJSONSchema(JSON.parse(closed)) };
}

for (const [kind, file, wrong] of [
  ['Certificate', 'cert-manager.io_certificates.yaml', { ...leaf, usages: ['serving'] }],
  ['Issuer', 'cert-manager.io_issuers.yaml', { ca: { secretName: 'a', secret: 'b' } }],
]) {
  const skip = !existsSync(join(CRDS, file)) && `needs cert-manager's ${file} in ${CRDS}`;
  test(`each ${kind} is valid under cert-manager's CRD`, { skip }, () => {
    const schema = schemaOf(file);
    assert.equal(schema.spec.safeParse(wrong).success, false);
    assert.equal(all(kind).length, 2);
    for (const { apiVersion, spec } of all(kind)) {
      assert.equal(apiVersion, schema.apiVersion);
      schema.spec.parse(spec);
    }
  });
}
