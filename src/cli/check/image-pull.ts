/** Whether a node can pull the shim's image and run the shim. Only a real pod shows that. */
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { getsShim, type ShimImage } from '../../inject/rules/delivery.ts';
import { PRODUCT } from '../../objects/names.ts';
import type { Pod } from '../../objects/kubernetes.ts';
import { hasStatus, unless } from '../../kube/errors.ts';
import { pathOf, PODS, type Resource } from '../../kube/paths.ts';
import { type Context, installOf } from './context.ts';
import { probeNamespaceOf } from './probe-pod.ts';
import { judgePull, lifetimeOf, notProven, pullJob, pullPod } from './pull-probe.ts';
import { type Verdict, warning } from './verdict.ts';

const JOBS: Resource = { apiVersion: 'batch/v1', resource: 'jobs' };
const POLL_MS = 250;

export async function checkImagePull(context: Context): Promise<Verdict> {
  const { api, pull } = context;
  const install = installOf(context);
  const namespace = probeNamespaceOf(context);
  const { image } = install.config.shim;
  if (!pull || !image || namespace === undefined) return notProven('this install hooks no pod');
  const shim: ShimImage = { ...install.config.shim, image, ...(pull.always && { pullPolicy: 'Always' }) };
  const pod = pullPod(shim, install.namespace);
  // The name is ours, so that the Job can be removed even if the answer to its creation is lost.
  const name = `${PRODUCT}-check-${randomBytes(4).toString('hex')}`;
  try {
    // A Job tells of a refused pod only in an Event.
    const named = { ...pod, metadata: { ...pod.metadata, name } };
    const admitted = await api.create<Pod>(pathOf(PODS, { namespace }), named, { query: { dryRun: 'All' } });
    if (!getsShim(admitted.spec)) return notProven('the API server drops image volumes');
    return await runJob(context, { namespace, name }, pullJob(name, pod, pull.seconds), pull.seconds);
  } catch (error) {
    if (!hasStatus(error, 400, 403, 404, 422)) throw error;
    return notProven(
      error.message,
      'Pass --probe-namespace, with a covered namespace that has room for a pod, and in which you may create and list pods, and create and delete Jobs.',
    );
  }
}

interface JobId {
  namespace: string;
  name: string;
}

async function runJob(context: Context, id: JobId, job: object, seconds: number): Promise<Verdict> {
  let verdict: Verdict;
  let isRemoved: boolean;
  try {
    await context.api.create(pathOf(JOBS, { namespace: id.namespace }), job);
    verdict = await awaitPod(context, id, seconds);
  } finally {
    isRemoved = await remove(context, id);
  }
  if (isRemoved) return verdict;
  const message = `${verdict.message}. The Job ${id.name} could not be deleted, and removes itself within ${lifetimeOf(seconds)} s`;
  return verdict.result === 'ok'
    ? warning(message, { remedy: `Run check as a user who may delete Jobs in ${id.namespace}.` })
    : { ...verdict, message };
}

async function awaitPod({ api, signal }: Context, id: JobId, seconds: number): Promise<Verdict> {
  const deadline = Date.now() + seconds * 1000;
  const query = { labelSelector: `batch.kubernetes.io/job-name=${id.name}` };
  for (;;) {
    const [pod] = await api.list<Pod>(pathOf(PODS, { namespace: id.namespace }), { query });
    const state = judgePull(pod);
    if (state.result !== 'pending') return state;
    if (Date.now() >= deadline) return notProven(`after ${seconds} s, ${state.message}`);
    await sleep(POLL_MS, undefined, { signal });
  }
}

function remove({ api }: Context, id: JobId): Promise<boolean> {
  // By default, the deletion of a Job leaves its pod behind.
  const deletion = api.call('DELETE', pathOf(JOBS, id), { propagationPolicy: 'Background' });
  return unless([404], deletion).then(
    () => true,
    () => false,
  );
}
