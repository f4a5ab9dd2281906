/** Dry runs that show whether the API server refuses a pod's writes. */
import { FENCE_POLICY, PROOF_NAME } from '../model/names.ts';
import type { Api, CallOptions } from '../cluster/client/api.ts';
import { hasStatus } from '../cluster/client/errors.ts';
import { CONFIG_MAPS, pathOf } from '../cluster/client/paths.ts';

const POD_UID_HEADER = `Impersonate-Extra-${encodeURIComponent('authentication.kubernetes.io/pod-uid')}`;

/** Options for a dry run as a service account, with the pod's UID that a token bound to that pod would carry. */
export function dryRunAs(account: { namespace: string; name: string }, podUid: string): CallOptions {
  const user = `system:serviceaccount:${account.namespace}:${account.name}`;
  return { headers: { 'Impersonate-User': user, [POD_UID_HEADER]: podUid }, query: { dryRun: 'All' } };
}

/** Dry-runs the one write that RBAC allows the proof account. A write that RBAC refuses never reaches admission. */
export async function probeFence(
  api: Api,
  installNamespace: string,
  podUid: string,
  timeoutMs?: number,
): Promise<void> {
  const proof = { namespace: installNamespace, name: PROOF_NAME };
  await api.patch(pathOf(CONFIG_MAPS, proof), {}, { ...dryRunAs(proof, podUid), timeoutMs });
}

/** Whether this admission policy refused the call. A refusal by the fence's backup also counts as the fence's. */
export function isRefusalBy(error: unknown, policy = FENCE_POLICY): boolean {
  return hasStatus(error, 403) && namesPolicy(error, policy);
}

/** The refusal of a pod whose entry is not yet proven on every API server. */
export function isUnprovenRefusal(error: unknown): boolean {
  return hasStatus(error, 422) && namesPolicy(error, FENCE_POLICY);
}

function namesPolicy({ message }: Error, policy: string): boolean {
  return message.includes(`ValidatingAdmissionPolicy '${policy}'`);
}
