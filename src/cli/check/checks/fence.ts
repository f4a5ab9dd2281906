/** Tests the admission policies with dry runs: the fence, its backup and the gate. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { watches } from '../../../model/enrolment/namespaces.ts';
import { IN_USE } from '../../../fence/idle.ts';
import { dryRunAs, isRefusalBy, probeFence } from '../../../fence/probe.ts';
import { FENCE_LIMIT_BYTES, fenceBytes } from '../../../fence/rules/entries.ts';
import { accountMay } from '../../../cluster/client/access.ts';
import { ApiError, unless } from '../../../cluster/client/errors.ts';
import { FENCES, LEASES, NAMESPACES, pathOf } from '../../../cluster/client/paths.ts';
import type { Lease } from '../../../model/kubernetes.ts';
import {
  BACKUP_POLICY,
  BACKUP_PREFIX,
  FENCE_NAME,
  FENCE_POLICY,
  GATE_POLICY,
  GATE_PROBE_ANNOTATION,
  OFFERED_LABEL,
  PRODUCT,
  PROOF_NAME,
} from '../../../model/names.ts';
import type { Fence, FenceEntry } from '../../../model/records.ts';
import { missingParts } from '../../cluster.ts';
import { count, some } from '../../text.ts';
import { failed, ok, type Verdict, warning } from '../runner.ts';
import { type Context, installOf } from './context.ts';

const FENCE_PATH = pathOf(FENCES, { name: FENCE_NAME });
// A shim waits no longer than this for the fence to take effect, so a slower fence fails the check.
const PROOF_MS = 1500;
const POLL_MS = 50;

/** The API server's refusal, or undefined if the write would have gone through. */
export type Answer = ApiError | undefined;

export function judgeControl(answer: Answer): Verdict | undefined {
  if (!answer) return undefined;
  if (isRefusalBy(answer)) return failed(`the policy refuses a pod that is not fenced: ${answer.message}`);
  return failed(`not tested, since a write by an unfenced pod is refused too: ${answer.message}`, {
    remedy: `Run check as a user who may impersonate the service account ${PRODUCT} and userextras/authentication.kubernetes.io/pod-uid.`,
    settled: true,
  });
}

export function judgeFenced(answer: Answer): Verdict {
  if (!answer) return failed("a fenced pod's write was accepted");
  return isRefusalBy(answer)
    ? ok("a fenced pod's write is refused, and another pod's is accepted")
    : failed(`a fenced pod's write was refused, but not by the fence: ${answer.message}`);
}

export async function checkFence(context: Context): Promise<Verdict> {
  const missing = await missingParts(context.api, FENCE_POLICY);
  if (missing.length > 0) return failed(`there is no ${missing.join(', and no ')}`);

  const uid = randomUUID();
  return whileFenced(context, uid, async () => {
    const deadline = Date.now() + PROOF_MS;
    const control = judgeControl(await tryWrite(context, randomUUID()));
    if (control) return control;
    for (;;) {
      const answer = await tryWrite(context, uid);
      if (answer !== undefined || Date.now() > deadline) return judgeFenced(answer);
      await sleep(POLL_MS, undefined, { signal: context.signal });
    }
  });
}

export async function checkFenceBackup(context: Context): Promise<Verdict> {
  const missing = await missingParts(context.api, BACKUP_POLICY);
  if (missing.length > 0) return failed(`there is no ${missing.join(', and no ')}`);

  const path = pathOf(NAMESPACES, { name: installOf(context).namespace });
  const patch = { metadata: { annotations: { [BACKUP_PREFIX + randomUUID()]: '' } } };
  const refusal = await tryWrite(context, randomUUID(), path, patch);
  if (!refusal) return ok(`${BACKUP_POLICY} is bound, and the controller may annotate its Namespace`);
  return failed(`a dry run of the controller's write to its Namespace was refused: ${refusal.message}`, {
    remedy: `Let the service account ${PRODUCT} annotate that Namespace, or run check as a user who may impersonate it.`,
  });
}

/** Makes the controller's own dry run, for a pod that is not fenced. The right to impersonate is checked elsewhere. */
export async function checkProofAccount(context: Context): Promise<Verdict> {
  const refusal = await answerTo(probeFence(context.api, installOf(context).namespace, randomUUID()));
  return refusal
    ? failed(`a dry run as ${PROOF_NAME} was refused: ${refusal.message}`)
    : ok(`${PROOF_NAME} may make the dry run by which the controller proves a fence`);
}

async function whileFenced(context: Context, uid: string, test: () => Promise<Verdict>): Promise<Verdict> {
  const { namespace, config } = installOf(context);
  // The entry names a pod that does not exist, so that the controller removes it if this process is killed.
  const entry: FenceEntry = { namespace: config.namespaces[0] ?? namespace, name: `${PRODUCT}-check` };
  try {
    await context.api.patch(FENCE_PATH, { metadata: { labels: IN_USE }, pods: { [uid]: entry } });
    return await test();
  } finally {
    // Remove it even if adding it failed, since the write may have been stored and only its answer lost.
    await context.api.patch(FENCE_PATH, { pods: { [uid]: null } });
  }
}

/**
 * A dry run, as a pod of the controller's account. Authorization comes before admission, and that is the one
 * account that is known to be allowed a write. An impersonated caller would lose a cloud's own grants.
 */
function tryWrite(context: Context, podUid: string, path = FENCE_PATH, patch = {}): Promise<Answer> {
  const account = { namespace: installOf(context).namespace, name: PRODUCT };
  return answerTo(context.api.patch(path, patch, dryRunAs(account, podUid)));
}

export async function answerTo(write: Promise<unknown>): Promise<Answer> {
  try {
    await write;
    return undefined;
  } catch (error) {
    if (error instanceof ApiError && error.status < 429) return error;
    throw error;
  }
}

const NEARLY_FULL = 0.8;

/** Whether the Fence has room, and the controller can lift all that is in it. */
export async function checkFenceEntries(context: Context): Promise<Verdict> {
  const { pods = {} } = (await context.api.get<Fence>(FENCE_PATH)) ?? {};
  const entries = Object.entries(pods);
  const causes = await Promise.all(entries.map(([, entry]) => whyStuck(context, entry)));
  const stuck = entries.flatMap(([uid], i) => (causes[i] ? `${uid} (${causes[i]})` : []));
  if (stuck.length > 0) return warning(`the controller cannot lift the fence of ${some(stuck, 3)}`);

  const share = fenceBytes(pods) / FENCE_LIMIT_BYTES;
  const message = `the Fence holds ${count(entries.length, 'pod')}, and is ${Math.floor(share * 100)}% full`;
  return share < NEARLY_FULL
    ? ok(message)
    : warning(message, {
        remedy: `Look for pods that are stuck terminating: kubectl get fence ${FENCE_NAME} -o yaml. A pod that finds no room is released only after exit.`,
      });
}

async function whyStuck(context: Context, { namespace, name }: FenceEntry): Promise<string | undefined> {
  const install = installOf(context);
  if (!namespace || !name) return 'its entry names no pod';
  if (!watches(install.config, namespace)) return `${namespace} is not in namespaces`;
  const read = { verb: 'get', group: '', resource: 'pods', namespace, name };
  const allowed = await accountMay(context.api, { namespace: install.namespace, name: PRODUCT }, read);
  return allowed ? undefined : `it may not get the pod ${namespace}/${name}`;
}

/** Makes the dry run that a shim makes. The gate sees only updates, so this needs a Lease of its own for a moment. */
export async function checkGate(context: Context): Promise<Verdict> {
  const { api } = context;
  const missing = await missingParts(api, GATE_POLICY);
  if (missing.length > 0) return failed(`there is no ${missing.join(', and no ')}`);

  const { namespace } = installOf(context);
  const draft = { metadata: { generateName: `${PRODUCT}-check-` } };
  const path = pathOf(LEASES, (await api.create<Lease>(pathOf(LEASES, { namespace }), draft)).metadata);
  const tryWith = (annotations: object): Promise<Answer> => {
    const metadata = { labels: { [OFFERED_LABEL]: `${PRODUCT}-check` }, annotations };
    return answerTo(api.patch(path, { metadata }, { query: { dryRun: 'All' } }));
  };
  try {
    return judgeGate(await tryWith({}), await tryWith({ [GATE_PROBE_ANNOTATION]: 'true' }));
  } finally {
    await unless([404], api.call('DELETE', path));
  }
}

function judgeGate(control: Answer, probe: Answer): Verdict {
  if (control) return failed(`a write that only labels a Lease as offered was refused: ${control.message}`);
  if (!probe) return failed("the gate's probe was accepted");
  return isRefusalBy(probe, GATE_POLICY)
    ? ok(`${GATE_POLICY} refuses its probe, and accepts another write`)
    : failed(`the gate's probe was refused, but not by the gate: ${probe.message}`);
}
