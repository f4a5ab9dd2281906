/** Whether the cluster takes the chart's objects, by dry runs, and which value leaves out one that it does not. */
import { createReadStream, existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { parseAllDocuments } from 'yaml';
import type { Api } from '../../../cluster/client/api.ts';
import { ApiError, hasStatus } from '../../../cluster/client/errors.ts';
import { pathOf } from '../../../cluster/client/paths.ts';
import { NODE_LEASE_NAMESPACE } from '../../../model/locks/read.ts';
import { FENCE_POLICY, PRODUCT } from '../../../model/names.ts';
import { readInput } from '../../inject/input.ts';
import { count, some } from '../../text.ts';
import { failed, ok, type Verdict, warning } from '../runner.ts';
import type { ChartObject, Context } from './context.ts';

/** The chart with its default values. The controller's image does not have it. */
const DEFAULT_MANIFEST = new URL('../../../../manifests/install.yaml', import.meta.url);
const NO_KUBE_SYSTEM = 'set webhook.kubeSystem to false';

/** `file` has the output of `helm template`, and `-` is standard input. */
export async function readManifest(file: string | undefined): Promise<ChartObject[] | undefined> {
  if (file === undefined && !existsSync(DEFAULT_MANIFEST)) return undefined;
  try {
    const text = await readInput(file === '-' ? process.stdin : createReadStream(file ?? DEFAULT_MANIFEST));
    const objects = parseAllDocuments(text).flatMap((document) => {
      if (document.errors[0]) throw document.errors[0];
      return (document.toJS() as Partial<ChartObject> | null) ?? [];
    });
    if (objects.every(isObject) && objects.some(isController)) return objects;
    throw new Error('it is not what `helm template` prints for the chart');
  } catch (cause) {
    const [problem] = (cause as Error).message.split('\n');
    throw new Error(`cannot use ${file ?? 'the default manifest'}: ${problem}`, { cause });
  }
}

function isObject(object: Partial<ChartObject>): object is ChartObject {
  return [object.apiVersion, object.kind, object.metadata?.name].every((field) => typeof field === 'string');
}

export function isController({ kind, metadata }: ChartObject): boolean {
  return kind === 'Deployment' && metadata.name === PRODUCT;
}

/** The install's own namespace may not exist yet, so what goes there is not tried. */
export async function checkChart({ api, manifest = [] }: Context): Promise<Verdict> {
  const home = manifest.find(isController)?.metadata.namespace;
  const objects = manifest.filter(
    ({ kind, metadata }) => kind !== 'Namespace' && metadata.namespace !== home,
  );
  const tries = await Promise.all(
    objects.map(async (object) => ({ object, got: await dryRun(api, object) })),
  );

  const refused = tries.flatMap(({ object, got }) => (got instanceof ApiError ? { object, error: got } : []));
  if (refused.length > 0) {
    const ways = new Set(await Promise.all(refused.map(({ object }) => wayAround(api, object))));
    const causes = refused.map(({ object, error }) => `${titleOf(object)} (${error.message})`);
    return failed(`the cluster refuses ${some(causes, 3)}`, {
      remedy: `To install, ${[...ways].join('; and ')}.`,
    });
  }
  const rewritten = tries.find(({ object, got }) => !(got instanceof ApiError) && isRewritten(object, got));
  return rewritten
    ? warning(`the cluster rewrites the namespace selectors of ${titleOf(rewritten.object)}`, {
        remedy: `If it keeps webhooks out of kube-system, ${NO_KUBE_SYSTEM}. Have Argo CD or Flux ignore these selectors, and upgrade with --force-conflicts.`,
      })
    : ok(
        `the cluster takes a dry run of the chart's ${count(objects.length, 'object')} outside its namespace`,
      );
}

/** Server-side apply, so that it serves before an upgrade too. */
async function dryRun(api: Api, object: ChartObject): Promise<ChartObject | ApiError> {
  const resource = `${object.kind.toLowerCase().replace(/y$/, 'ie')}s`;
  const path = pathOf({ apiVersion: object.apiVersion, resource }, object.metadata);
  const headers = { 'Content-Type': 'application/apply-patch+yaml' };
  const query = { dryRun: 'All', force: 'true', fieldManager: `${PRODUCT}-check` };
  try {
    return await api.patch<ChartObject>(path, object, { headers, query });
  } catch (error) {
    if (hasStatus(error, 400, 403, 404, 405, 422)) return error;
    throw error;
  }
}

/** Where a value would only narrow the object, a second dry run shows whether that is enough. */
async function wayAround(api: Api, object: ChartObject): Promise<string> {
  const passes = async (less: Partial<ChartObject>): Promise<boolean> =>
    !((await dryRun(api, { ...object, ...less })) instanceof ApiError);
  const { kind, metadata, webhooks = [], rules } = object;
  if (kind === 'MutatingWebhookConfiguration' && (await passes({ webhooks: webhooks.map(outOfKubeSystem) })))
    return NO_KUBE_SYSTEM;
  const harmless = rules?.filter(({ verbs }) => !verbs.includes('impersonate'));
  const isForFence = harmless?.length !== rules?.length && (await passes({ rules: harmless }));
  if (isForFence || metadata.name.startsWith(FENCE_POLICY)) return 'set fence.enabled to false';
  if (metadata.namespace === NODE_LEASE_NAMESPACE) return 'set replacePods to false';
  if (metadata.namespace) return `take the namespace ${metadata.namespace} out of the values`;
  return WITHOUT_KIND.get(kind) ?? `have the cluster allow ${titleOf(object)}, which no value leaves out`;
}

const WITHOUT_KIND = new Map([
  ['MutatingWebhookConfiguration', 'set preStop.enabled to false'],
  ['ValidatingAdmissionPolicy', 'set preStop.enabled to false'],
  ['ValidatingAdmissionPolicyBinding', 'set preStop.enabled to false'],
  ['ValidatingWebhookConfiguration', 'remove the static targets'],
  ['FlowSchema', 'set flowSchema.enabled to false'],
  ['PriorityLevelConfiguration', 'set flowSchema.enabled to false'],
]);

type Webhook = NonNullable<ChartObject['webhooks']>[number];

function outOfKubeSystem(webhook: Webhook): Webhook {
  const values = ['kube-system', NODE_LEASE_NAMESPACE];
  const spared = { key: 'kubernetes.io/metadata.name', operator: 'NotIn' as const, values };
  const matchExpressions = [...(webhook.namespaceSelector?.matchExpressions ?? []), spared];
  return { ...webhook, namespaceSelector: { ...webhook.namespaceSelector, matchExpressions } };
}

function isRewritten(sent: ChartObject, stored: ChartObject): boolean {
  return (sent.webhooks ?? []).some(({ name, namespaceSelector }) => {
    const same = stored.webhooks?.find((each) => each.name === name);
    return !isDeepStrictEqual(same?.namespaceSelector, namespaceSelector);
  });
}

function titleOf({ kind, metadata: { namespace, name } }: ChartObject): string {
  return `the ${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}
