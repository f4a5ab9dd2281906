/** Dry runs that show whether the API server refuses a pod's writes. */
import { FENCE_POLICY, PROOF_NAME } from '../core/names.ts';
import type { Api, CallOptions } from './api.ts';
import { hasStatus } from './errors.ts';
import { CONFIG_MAPS, pathOf } from './paths.ts';

const POD_UID_HEADER = `Impersonate-Extra-${encodeURIComponent('authentication.kubernetes.io/pod-uid')}`;

/** Options for a dry run as a service account, with the pod's UID that a token bound to that pod would carry. */
export function dryRunAs(account: { namespace: string; name: string }, podUid: string): CallOptions {
  const user = `system:serviceaccount:${account.namespace}:${account.name}`;
  return { headers: { 'Impersonate-User': user, [POD_UID_HEADER]: podUid }, query: { dryRun: 'All' } };
}

/** Tries the one write that the proof account may make. Authorization comes before admission, so it must be allowed. */
export async function probeFence(api: Api, home: string, podUid: string, timeoutMs?: number): Promise<void> {
  const proof = { namespace: home, name: PROOF_NAME };
  await api.patch(pathOf(CONFIG_MAPS, proof), {}, { ...dryRunAs(proof, podUid), timeoutMs });
}

/** The backup's refusals name the fence too. */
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
