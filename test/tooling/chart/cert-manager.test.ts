import assert from 'node:assert/strict';
import { test } from 'node:test';
import { z } from 'zod';
import { NAMESPACE, render, STATIC_TARGET } from './helm.ts';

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

const name = z.string().min(1);
/** Go's durations have no days. */
const duration = z.string().regex(/^(\d+[hms])+$/);

/** The part of cert-manager's API that the chart uses. The API server would drop a misspelt field, so these are strict. */
const SPECS = {
  Certificate: z.strictObject({
    secretName: name,
    commonName: name.max(64).optional(),
    dnsNames: z.array(name).optional(),
    isCA: z.boolean().optional(),
    duration,
    renewBefore: duration.optional(),
    usages: z.array(z.enum(['server auth', 'digital signature', 'key encipherment', 'cert sign'])).optional(),
    privateKey: z.strictObject({
      algorithm: z.enum(['RSA', 'ECDSA', 'Ed25519']).optional(),
      size: z.int().optional(),
      rotationPolicy: z.enum(['Never', 'Always']),
    }),
    secretTemplate: z.strictObject({ labels: z.record(name, z.string()) }),
    issuerRef: z.strictObject({ group: z.literal('cert-manager.io'), kind: z.literal('Issuer'), name }),
  }),
  Issuer: z.union([
    z.strictObject({ selfSigned: z.strictObject({}) }),
    z.strictObject({ ca: z.strictObject({ secretName: name }) }),
  ]),
};

for (const [kind, schema] of Object.entries(SPECS)) {
  test(`each ${kind} has only fields that cert-manager knows`, () => {
    assert.equal(all(kind).length, 2);
    for (const { apiVersion, spec } of all(kind)) {
      assert.equal(apiVersion, 'cert-manager.io/v1');
      schema.parse(spec);
    }
  });
}
