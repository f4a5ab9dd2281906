/** AdmissionReview v1 on the wire. Handlers see only a request and give only a verdict. */
import { z } from 'zod';
import type { PatchOperation } from '../inject/rules/patch.ts';
import { PRODUCT } from '../model/names.ts';
import type { Call } from '../handover/held-bids.ts';

const API_VERSION = 'admission.k8s.io/v1';
const KIND = 'AdmissionReview';

/** The API server may cut a warning at this length, so cut it here, where the reason code can be kept. */
const MAX_WARNING_LENGTH = 256;

const review = z.object({
  apiVersion: z.literal(API_VERSION),
  kind: z.literal(KIND),
  request: z.object({
    uid: z.string().min(1),
    kind: z.object({ kind: z.string() }).optional(),
    operation: z.string(),
    namespace: z.string().optional(),
    userInfo: z
      .object({
        username: z.string().optional(),
        extra: z.record(z.string(), z.array(z.string())).optional(),
      })
      .optional(),
    dryRun: z.boolean().nullish(),
    object: z.unknown().optional(),
    oldObject: z.unknown().optional(),
  }),
});

export type AdmissionRequest = z.output<typeof review>['request'];

/** A verdict cannot refuse a request, because this webhook must never keep a pod from being created or deleted. */
export interface Verdict {
  result:
    'injected' | 'unchanged' | 'image-failing' | 'injection-refused' | 'observed' | 'stamped' | 'signed-off';
  patch?: PatchOperation[];
  warnings?: string[];
}

export type Handler = (request: AdmissionRequest, call: Call) => Verdict | Promise<Verdict>;

export function readReview(body: unknown): AdmissionRequest | undefined {
  return review.safeParse(body).data?.request;
}

/** The UID of a review of which only the beginning is known. It is the first field that the API server writes. */
export function readUid(head: string): string | undefined {
  return /^\s*\{[^{]*"request":\s*\{\s*"uid":\s*"([\w-]+)"/.exec(head)?.[1];
}

export function isAboutPod(request: AdmissionRequest, operation: 'CREATE' | 'DELETE'): boolean {
  return request.operation === operation && (request.kind?.kind ?? 'Pod') === 'Pod';
}

export function writeReview(uid: string, { patch = [], warnings = [] }: Omit<Verdict, 'result'>): string {
  const response = {
    uid,
    allowed: true,
    ...(patch.length > 0 && {
      patchType: 'JSONPatch',
      patch: Buffer.from(JSON.stringify(patch)).toString('base64'),
    }),
    ...(warnings.length > 0 && { warnings: warnings.map(fitWarning) }),
  };
  return JSON.stringify({ apiVersion: API_VERSION, kind: KIND, response });
}

/** A warning quotes names that are not yet validated, and one with a control character is dropped. */
function fitWarning(warning: string): string {
  const text = `${PRODUCT}: ${warning}`.replace(/\p{Cc}/gu, ' ');
  if (text.length <= MAX_WARNING_LENGTH) return text;
  const ending = `...)${text.slice(text.lastIndexOf(' ['))}`;
  return text.slice(0, MAX_WARNING_LENGTH - ending.length) + ending;
}
