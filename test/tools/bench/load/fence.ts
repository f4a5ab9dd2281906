/** The Fence, as the measurements of writes need it. */
import { api, FENCE_POLICY, path, PRODUCT, sleep, until, type Json } from '../../../lab/index.ts';

const FENCE = path('fences', '', 'default');
/** The controller looks once for the pod of each new entry. */
const SETTLE_MS = 1200;

const isIdle = ({ metadata }: Json): boolean => metadata.labels?.['lease-handoff.io/idle'] !== undefined;
const entries = async (): Promise<Json[]> => Object.values((await api.get(FENCE)).pods ?? {});

/** Emptying the Fence under a pod that still runs would be the very fault that it prevents. */
export async function awaitFencedPods(): Promise<void> {
  await until('the fenced pods to be gone', async () => {
    const pods = await Promise.all(
      (await entries()).map((pod) => api.find(path('pods', pod.namespace, pod.name))),
    );
    return !pods.some(Boolean);
  });
}

/** A policy that has our finalizer would stay in force after an upgrade that leaves it out. */
export async function awaitFenceUnused(): Promise<void> {
  const policy = path('validatingadmissionpolicies', '', FENCE_POLICY);
  await until('the end of the hold', async () => !(await api.get(policy)).metadata.finalizers?.length, {
    every: 1000,
  });
}

/** Replaces the entries, of which earlier parts may have left some. */
export async function fillFence(namespace: string, pods: number): Promise<void> {
  const made = Array.from({ length: pods }, (_, i): [string, Json] => [
    crypto.randomUUID(),
    { namespace, name: `gone-${i}`, locks: [`${namespace}/lock-${i}=gone-${i}_${crypto.randomUUID()}`] },
  ]);
  await api.patch(FENCE, [{ op: 'add', path: '/pods', value: Object.fromEntries(made) }]);
  const parameters = [FENCE, ...(pods > 0 ? [] : [path('namespaces', '', PRODUCT)])];
  for (const url of parameters)
    await until('the label idle to follow', async () => isIdle(await api.get(url)) === (pods === 0));
  if (pods > 0) await sleep(SETTLE_MS);
}

export async function checkFence(pods: number): Promise<void> {
  if ((await entries()).length !== pods) throw new Error('The Fence changed during a measurement');
}
