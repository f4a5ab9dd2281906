import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { createCa, issueLeaf } from '../../../../src/cli/certs/issue.ts';
import { judgeChain, judgeExpiry } from '../../../../src/cli/check/checks/certificates.ts';
import { judgeControl, judgeFenced } from '../../../../src/cli/check/checks/fence.ts';
import { judgeReplicas, judgeVersion } from '../../../../src/cli/check/checks/installation.ts';
import { ApiError } from '../../../../src/cluster/client/errors.ts';

const text = ({ result, message }: any) => `${result}: ${message}`;

describe('the certificate', () => {
  const issued = new Date('2026-01-01T00:00:00Z');
  const day = (n) => +issued + n * 86_400_000;
  const [ca, otherCa] = [createCa(100, issued), createCa(100, issued)];
  const served = issueLeaf(ca, 'ns', 70, issued).cert;
  const trust = { served, caBundle: ca.cert, host: 'lease-handoff.ns.svc' };

  it('passes under any CA of the bundle, past a block that cannot be read', () => {
    const junk = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n';
    assert.equal(judgeChain({ ...trust, caBundle: junk + otherCa.cert + ca.cert }, day(1)).result, 'ok');
  });

  const faults: [object, number, RegExp][] = [
    [{ caBundle: otherCa.cert }, 1, /^failed: the certificate is not signed by/],
    [{ caBundle: '' }, 1, /^failed: the webhook has no CA/],
    [{ served: 'text' }, 1, /^failed: .* holds no certificate/],
    [{ host: 'lease-handoff.other.svc' }, 1, /^failed: the certificate is not for lease-handoff.other.svc/],
    [{}, 71, /^failed: the certificate expired on 2026-03-12/],
    [{}, -1, /^failed: the certificate is not valid before/],
  ];
  for (const [change, n, expected] of faults) {
    it(`gives ${expected.source}`, () =>
      assert.match(text(judgeChain({ ...trust, ...change }, day(n))), expected));
  }

  it("earns a warning 60 days before its end, and before its CA's", () => {
    assert.equal(judgeExpiry(trust, day(10)).result, 'ok');
    assert.equal(
      text(judgeExpiry(trust, day(11))),
      'warning: the certificate expires in 59 days, on 2026-03-12',
    );
    assert.match(judgeExpiry(trust, day(50)).message, /its CA expires in 50 days, on 2026-04-11$/);
  });
});

describe('the version', () => {
  it("is read as numbers, whatever a vendor's suffix", () => {
    const versions = ['v1.9.0', 'v1.29.15-gke.100', 'v1.30.0+k3s1', 'v1.100.0', 'v2.0.0', 'unknown'];
    assert.deepEqual(
      versions.map((v) => judgeVersion(v).result),
      ['failed', 'failed', 'ok', 'ok', 'ok', 'failed'],
    );
  });
});

describe('the replicas', () => {
  const judge = (status, pods: any[] = []) =>
    text(
      judgeReplicas(
        { metadata: { namespace: 'ns' }, spec: { replicas: 2, selector: {} }, status } as any,
        pods,
      ),
    );
  const pulling = {
    spec: { nodeName: 'n' },
    status: { containerStatuses: [{ state: { waiting: { reason: 'ErrImagePull' } } }] },
  };

  it('fail with none ready, warn with some, and say why', () => {
    assert.equal(judge({ replicas: 2, updatedReplicas: 2, readyReplicas: 2 }), 'ok: 2 of 2 ready');
    assert.equal(judge({}, [pulling, { spec: {} }]), 'failed: 0 of 2 ready (ErrImagePull, not scheduled)');
    assert.equal(judge({ readyReplicas: 1 }), 'warning: 1 of 2 ready');
    assert.equal(
      judge({ replicas: 3, updatedReplicas: 1, readyReplicas: 2 }),
      'warning: 2 of 2 ready, and a rollout is unfinished',
    );
  });
});

describe('the fence', () => {
  const proof = new ApiError(403, "ValidatingAdmissionPolicy 'lease-handoff-fence' denied request");

  it("passes only on the policy's own 403", () => {
    const answers = [proof, undefined, new ApiError(403, 'RBAC'), new ApiError(422, proof.message)];
    assert.deepEqual(
      answers.map((a) => judgeFenced(a).result),
      ['ok', 'failed', 'failed', 'failed'],
    );
  });

  it('fails if a pod that is not fenced is refused too', () => {
    assert.equal(judgeControl(undefined), undefined);
    assert.match(text(judgeControl(proof)), /^failed: the policy refuses a pod that is not fenced/);
    assert.match(judgeControl(new ApiError(403, 'RBAC'))?.remedy ?? '', /may impersonate/);
  });
});
