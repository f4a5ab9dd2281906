/** Admission policies of a test's own. */
import { api, pathOf } from './api.ts';
import type { Scene } from './scene.ts';
import type { Json } from './settings.ts';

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
