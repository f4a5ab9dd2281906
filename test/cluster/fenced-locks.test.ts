/** A fenced pod can neither work nor renew, so its lock must not wait for the end of its drain. */
import assert from 'node:assert/strict';
import { api, deletePod, labTest, pathOf, reported, serveWebhook, until } from '../lab/index.ts';

labTest(
  "the controller frees a fenced pod's lock if another webhook spoils the shim's release",
  async (scene) => {
    const { defer, deploy, history, namespace } = scene;
    const { url, caBundle } = await serveWebhook(scene);
    const configuration = await api.create({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'MutatingWebhookConfiguration',
      metadata: { name: `other-${namespace}` },
      webhooks: [
        {
          name: 'other.example.com',
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          clientConfig: { url: `${url}/edits`, caBundle },
          namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
          rules: [{ apiGroups: ['*'], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['leases'] }],
        },
      ],
    });
    defer(() => api.delete(pathOf(configuration)));
    const web = await deploy({ mode: 'pre-stop', drain: 600, flags: { 'release-on-cancel': true } });
    const { leader } = await web.settled();
    await until('the other webhook', () => history.lease().metadata.annotations['example.com/modified']);
    await deletePod(leader, { gracePeriodSeconds: 600 });

    await web.successor(leader);
    const [release] = history.releases();
    assert.equal(release.by, 'lease-handoff');
    assert.ok(history.fenced(leader).revision < release.revision);
    assert.equal((await reported(history, 'fenced')).reason, 'LockReleased');
    await until('the old leader to be refused', () => history.logged(leader, 'write-refused').length > 0);
    await history.assertOneWriter();
  },
);
