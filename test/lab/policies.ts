/** Admission policies of a test's own, and the removal of ours. */
import { api, pathOf } from './api.ts';
import type { Scene } from './scene.ts';
import type { Json } from './settings.ts';

/** Deletes one of the product's objects at once, as somebody does who also strips its finalizers. */
export async function deleteByForce(url: string): Promise<void> {
  await api.delete(url);
  const { uid, deletionTimestamp } = (await api.find(url))?.metadata ?? {};
  if (!deletionTimestamp) return;
  // The controller may have let it go meanwhile, or even have made it anew.
  await api.patch(url, { metadata: { uid, finalizers: null } }).catch(async (error) => {
    if ((await api.find(url))?.metadata.uid === uid) throw error;
  });
}

/** Creates a policy and a binding that denies, until the test ends. The API server acts on them a moment later. */
export async function enforcePolicy(defer: Scene['defer'], name: string, policy: Json): Promise<void> {
  const specs = {
    ValidatingAdmissionPolicy: policy,
    ValidatingAdmissionPolicyBinding: { policyName: name, validationActions: ['Deny'] },
  };
  for (const [kind, spec] of Object.entries(specs)) {
    const object = { apiVersion: 'admissionregistration.k8s.io/v1', kind, metadata: { name }, spec };
    await api.create(object);
    defer(() => api.delete(pathOf(object)));
  }
}
