import { watches } from '../../enrolment/rules/namespaces.ts';
import { FENCE_LIMIT_BYTES, fenceBytes } from '../../fence/rules/entries.ts';
import { FENCE_NAME, PRODUCT } from '../../objects/names.ts';
import type { Fence, FenceEntry } from '../../objects/records.ts';
import { accountMay } from '../../kube/access.ts';
import { FENCES, pathOf } from '../../kube/paths.ts';
import { count, some } from '../text.ts';
import { type Context, installOf } from './context.ts';
import { ok, type Verdict, warning } from './verdict.ts';

const NEARLY_FULL = 0.8;

/** Whether the Fence has room, and the controller can lift all that is in it. */
export async function checkFenceEntries(context: Context): Promise<Verdict> {
  const { pods = {} } = (await context.api.get<Fence>(pathOf(FENCES, { name: FENCE_NAME }))) ?? {};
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
