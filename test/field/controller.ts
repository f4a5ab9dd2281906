/** What the field test needs to know of a controller, and what their installs have in common. */
import { api, helm, isReady, loadImage, path, until, type Json } from '../lab/index.ts';

export interface Controller {
  /** Its name on the command line and in the table. */
  name: string;
  version: string;
  namespace: string;
  deployment: string;
  lease: { namespace: string; name: string };
  /** Builds it, unless it is cached. This needs no lab. */
  build: () => Promise<unknown>;
  /** Installs or upgrades it, with no label of ours. */
  install: () => Promise<unknown>;
  work: Work;
  /** Resources that every replica writes, whether it leads or not. */
  unledResources?: string[];
  /** It acts only on changes that it sees happen, so it misses those that are made while nobody leads. */
  missesChanges?: boolean;
}

/** Pieces of work, each with a name. They are kept in a namespace of their own. */
export interface Work {
  /** How often a piece is asked for, if not every second. */
  everySeconds?: number;
  prepare?: (namespace: string) => Promise<unknown>;
  /** Asks for one piece. It is called again if it fails. */
  ask: (namespace: string, name: string) => Promise<unknown>;
  /** The pieces that the cluster shows as finished. One that was done twice is named twice. */
  finished: (namespace: string) => Promise<string[]>;
  /** The piece that a write of the controller's finishes, given the `objectRef` of its audit event. */
  finishedBy: (object: Json) => string | false;
  clear: (namespace: string) => Promise<unknown>;
}

/** Long enough for a lease of a minute to expire on a busy machine. */
export const PATIENT = { timeout: 300_000, every: 500 };

export const nameOf = (object: Json): string => object.metadata.name;

export const hasCondition = (object: Json, type: string): boolean =>
  object.status?.conditions?.some((each: Json) => each.type === type && each.status === 'True') === true;

export const ensureNamespace = (name: string): Promise<Json> =>
  api.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });

/** Loads a layer that holds /<program> as an image, and gives the image's name. */
export const programImage = (name: string, tag: string, layer: string, program = name): Promise<string> =>
  loadImage({ name: `lab.test/${name}:${tag}`, layers: [layer], entrypoint: [`/${program}`], user: '65532' });

export function installChart(
  release: string,
  namespace: string,
  chart: string,
  values: Json,
): Promise<string> {
  const options = ['--namespace', namespace, '--create-namespace', '--force-conflicts', '--values', '-'];
  return helm(['upgrade', '--install', release, chart, ...options], { input: JSON.stringify(values) });
}

export const deploymentPath = ({
  namespace,
  deployment,
}: Pick<Controller, 'namespace' | 'deployment'>): string => path('deployments', namespace, deployment);

/** Waits until a Deployment has just the pods that it wants, all ready, and gives them. */
export function rolledOut(workload: Pick<Controller, 'namespace' | 'deployment'>): Promise<Json[]> {
  const probe = async (): Promise<Json[]> => {
    const { metadata, spec, status } = await api.get(deploymentPath(workload));
    const selector = Object.entries(spec.selector.matchLabels).map((pair) => pair.join('='));
    const query = new URLSearchParams({ labelSelector: selector.join(',') });
    const pods = await api.list(`${path('pods', workload.namespace)}?${query.toString()}`);
    const counts = [pods.length, pods.filter(isReady).length, status.updatedReplicas];
    if (status.observedGeneration === metadata.generation && counts.every((n) => n === spec.replicas))
      return pods;
    throw new Error(JSON.stringify(pods.map((pod) => pod.status.containerStatuses ?? pod.status)));
  };
  return until(`${workload.deployment} to roll out`, probe, PATIENT);
}

/** Waits until the controller has rolled out and one of its pods holds the lock, and gives that pod. */
export async function leaderOf(controller: Controller): Promise<Json> {
  const pods = await rolledOut(controller);
  const holder = async (): Promise<Json> => {
    const { spec } = await api.get(path('leases', controller.lease.namespace, controller.lease.name));
    return pods.find((pod) => spec.holderIdentity?.startsWith(nameOf(pod)));
  };
  return until(`a pod of ${controller.name} to lead`, holder, PATIENT);
}
