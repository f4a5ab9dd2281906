/** The two routes of the Lease webhook. Each turns a review into a write, and the write to store into a patch. */
import { isDeepStrictEqual } from 'node:util';
import type { LeaseWrite } from '../holder/rules/stamping.ts';
import { add, type PatchOperation } from '../inject/rules/patch.ts';
import { NOT_A_POD } from '../model/locks/stamp.ts';
import type { Lease } from '../model/kubernetes.ts';
import { type Bid, isBid } from '../handover/rules/sign-off.ts';
import type { AdmissionRequest, Handler } from './review.ts';
import type { Bidder } from '../handover/bids.ts';
import type { Call } from '../handover/held-bids.ts';
import { SIGNED_OFF_ANNOTATION } from '../model/names.ts';

export interface LeaseAdmission {
  /** Each gives the Lease to store. */
  stamp(write: LeaseWrite): Lease;
  handOver(bid: Bid, bidder: Bidder | undefined, call: Call): Promise<Lease>;
}

export function stamp(leases: LeaseAdmission): Handler {
  return (request) => {
    const write = readWrite(request);
    const patch = write ? patchBetween(write.lease, leases.stamp(write)) : [];
    return { result: patch.length > 0 ? 'stamped' : 'unchanged', patch };
  };
}

/** A dry run is left to the gate, which refuses it: it must not end the old leader's wait. */
export function handOver(leases: LeaseAdmission): Handler {
  return async (request, call) => {
    const write = readWrite(request);
    if (!write || request.dryRun || !isBid(write)) return { result: 'unchanged' };
    const namespace = /^system:serviceaccount:([^:]+):/.exec(request.userInfo?.username ?? '')?.[1];
    const name = extra(request, 'pod-name');
    const bidder = namespace && name ? { namespace, name } : undefined;
    const lease = await leases.handOver(write, bidder, call);
    const isSignedOff =
      lease.metadata.annotations?.[SIGNED_OFF_ANNOTATION] === write.old.metadata.resourceVersion;
    return { result: isSignedOff ? 'signed-off' : 'unchanged', patch: patchBetween(write.lease, lease) };
  };
}

function readWrite(request: AdmissionRequest): LeaseWrite | undefined {
  if (request.kind?.kind !== 'Lease' || !request.object) return undefined;
  const [lease, old] = [request.object as Lease, (request.oldObject ?? undefined) as Lease | undefined];
  return { lease, old, writer: extra(request, 'pod-uid') || NOT_A_POD };
}

/** The API server adds these for a token that is bound to a pod. The fence goes by the same UID. */
function extra({ userInfo }: AdmissionRequest, key: 'pod-uid' | 'pod-name'): string | undefined {
  return userInfo?.extra?.[`authentication.kubernetes.io/${key}`]?.[0];
}

/** Whole fields are replaced, with the raw JSON that came, so that no path is made of a user's text. */
function patchBetween(from: Lease, to: Lease): PatchOperation[] {
  const isEmpty = (value: unknown): boolean => value === undefined || isDeepStrictEqual(value, {});
  return (['metadata', 'spec'] as const)
    .filter((field) => {
      const [a, b] = [from, to].map((lease) =>
        Object.entries(lease[field] ?? {}).filter(([, v]) => !isEmpty(v)),
      );
      return !isDeepStrictEqual(Object.fromEntries(a ?? []), Object.fromEntries(b ?? []));
    })
    .map((field) => add(`/${field}`, to[field]));
}
