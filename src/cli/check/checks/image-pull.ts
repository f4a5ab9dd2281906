/** Whether a node can pull the shim's image and run the shim. Only a real pod shows that. */
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { surveyDelivery } from '../../../inject/auto-delivery.ts';
import { deliverShim, getsShim, type ShimImage } from '../../../inject/rules/delivery.ts';
import {
  CANNOT_START,
  isPullFailure,
  pullOfShim,
  type ShimSource,
} from '../../../inject/rules/image-pull.ts';
import { hasStatus, unless } from '../../../cluster/client/errors.ts';
import { pathOf, PODS, type Resource } from '../../../cluster/client/paths.ts';
import type { ContainerStatus, Metadata, Pod, PodStatus } from '../../../model/kubernetes.ts';
import { ELECTION_LABEL, PRODUCT, SHIM_FOLDER, SHIM_NAME, SHIM_PATH } from '../../../model/names.ts';
import { isFinished } from '../../../model/pods.ts';
import { failed, ok, type Verdict, warning } from '../runner.ts';
import { type Context, installOf, probeNamespaceOf, probeSpec } from './context.ts';

const JOBS: Resource = { apiVersion: 'batch/v1', resource: 'jobs' };
const POLL_MS = 250;

export async function checkImagePull(context: Context): Promise<Verdict> {
  const { api, pull } = context;
  const install = installOf(context);
  const namespace = probeNamespaceOf(context);
  const { image } = install.config.shim;
  if (!pull || !image || namespace === undefined) return notProven('this install hooks no pod');
  const delivery = install.config.shim.delivery ?? (await unless([403], surveyDelivery(api)));
  const shim: ShimImage = {
    ...install.config.shim,
    image,
    delivery,
    ...(pull.always && { pullPolicy: 'Always' }),
  };
  const pod = pullPod(shim, install.namespace);
  // The name is chosen here, so that the Job can be removed even if the answer to its creation is lost.
  const name = `${PRODUCT}-check-${randomBytes(4).toString('hex')}`;
  try {
    // Try the pod in a dry run first, because a Job reports a refused pod only in an Event.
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

const NAME_LABEL = 'app.kubernetes.io/name';

/** How long the Job outlasts the wait for it, and how long it stays once it has ended. */
const SPARE_SECONDS = 5;
const TTL_SECONDS = 10;

interface ProbePod {
  metadata: Metadata;
  spec: object;
}

/** The pod gets the shim as a hooked pod does, but without the webhook, which would give it less after a failure. */
export function pullPod(shim: ShimImage, installNamespace: string): ProbePod {
  const mount = { name: SHIM_NAME, mountPath: SHIM_FOLDER, readOnly: true };
  const spec = probeSpec({
    image: shim.image,
    imagePullPolicy: shim.pullPolicy,
    // Without a path, `install` only exits with 0, which proves that the shim can run.
    command: [SHIM_PATH, 'install'],
    volumeMounts: [mount],
  });
  // The pod has none of the lists that the shim goes in, so each operation adds a whole field of its spec.
  const delivery = deliverShim(spec, spec.containers, shim).map(({ path, value }): [string, unknown] => [
    path.slice('/spec/'.length),
    value,
  ]);
  // Avoid the controller's nodes: they have the image already, so they would not test the pull.
  const podAffinityTerm = {
    namespaces: [installNamespace],
    labelSelector: { matchLabels: { [NAME_LABEL]: PRODUCT } },
    topologyKey: 'kubernetes.io/hostname',
  };
  return {
    // With `observe` the webhook and the targets leave it alone.
    metadata: { labels: { [NAME_LABEL]: `${PRODUCT}-check`, [ELECTION_LABEL]: 'observe' } },
    spec: {
      ...spec,
      ...Object.fromEntries(delivery),
      restartPolicy: 'Never',
      automountServiceAccountToken: false,
      terminationGracePeriodSeconds: 1,
      nodeSelector: { 'kubernetes.io/os': 'linux' },
      affinity: {
        podAntiAffinity: {
          preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm }],
        },
      },
    },
  };
}

/** A bare pod would stay for good if `check` were killed. The cluster removes a Job, even one that found no node. */
export function pullJob(name: string, template: ProbePod, seconds: number): object {
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name, labels: { [NAME_LABEL]: `${PRODUCT}-check` } },
    spec: {
      template,
      backoffLimit: 0,
      activeDeadlineSeconds: seconds + SPARE_SECONDS,
      ttlSecondsAfterFinished: TTL_SECONDS,
    },
  };
}

export function lifetimeOf(seconds: number): number {
  return seconds + SPARE_SECONDS + TTL_SECONDS;
}

export function notProven(
  cause: string,
  remedy = 'Mend that, or raise --pull-timeout. Or pass --probe-namespace, with a namespace where a pod can run.',
): Verdict {
  return warning(`the pull of the shim's image is not proven: ${cause}`, { remedy });
}

/** `message` says what the verdict waits for. */
interface Pending {
  result: 'pending';
  message: string;
}

export function judgePull(pod: Pod | undefined): Verdict | Pending {
  const pull = pod && pullOfShim(pod);
  if (!pull) return { result: 'pending', message: 'the Job has made no pod' };
  const { metadata, spec, status = {} } = pod;
  if (!spec.nodeName) {
    const why = status.conditions?.find(({ type }) => type === 'PodScheduled')?.message;
    return { result: 'pending', message: `no node has taken the pod${why ? ` (${why})` : ''}` };
  }
  const where = `a pod in ${metadata.namespace} on node ${spec.nodeName}`;
  if (pull.type === 'stuck' && isPullFailure(pull)) {
    const cause = [pull.reason, pull.message].filter(Boolean).join(': ');
    return failed(
      `${where} cannot pull ${pull.image} ${secretsOf(pull)}, so no hooked pod starts there (${cause})`,
    );
  }
  // The kubelet's own reason for ending a pod, such as an eviction, says nothing about the image.
  if (isFinished(pod) && status.reason) return notProven(`${where} was ended (${status.reason})`);
  return judgeRun(status, pull, where);
}

function judgeRun(status: PodStatus, pull: ShimSource, where: string): Verdict | Pending {
  const probe = status.containerStatuses?.find(({ name }) => name === 'probe');
  const installer = status.initContainerStatuses?.find(({ name }) => name === SHIM_NAME);
  const fault = faultOf(installer) ?? faultOf(probe);
  if (fault) {
    return failed(`${where} cannot run the shim from ${pull.image} (${fault})`, {
      remedy: "See that shim.image is the shim's image, and is built for that node's architecture.",
    });
  }
  if (!probe?.state?.terminated) return { result: 'pending', message: `${where} has not run the shim` };
  const limit =
    pull.pullPolicy === 'Always'
      ? 'No other node or namespace was tried'
      : 'No other node or namespace was tried, and this node may have had the image already (--pull always asks the registry)';
  return ok(`${where} ran the shim from ${pull.image}, ${secretsOf(pull)}. ${limit}`);
}

function secretsOf({ pullSecrets }: ShimSource): string {
  if (pullSecrets.length === 0) return 'with no pull secret';
  return `with the pull secret${pullSecrets.length > 1 ? 's' : ''} ${pullSecrets.join(', ')}`;
}

function faultOf(status: ContainerStatus | undefined): string | undefined {
  const { waiting, terminated } = status?.state ?? {};
  if (terminated?.exitCode) return `${terminated.reason ?? 'Error'}, exit code ${terminated.exitCode}`;
  if (!CANNOT_START.includes(waiting?.reason ?? '')) return undefined;
  return [waiting?.reason, waiting?.message].filter(Boolean).join(': ');
}
