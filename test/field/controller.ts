/** What the field test needs to know of a controller, and what their installs have in common. */
import { parseAllDocuments } from 'yaml';
import { api, helm, isReady, kubectl, loadImage, path, until, type Json } from '../lab/index.ts';

/** In a controller's manifests, this stands for the namespace of each copy. */
export const COPY = 'each-copy';

export const workNamespace = (namespace: string): string => `${namespace}-work`;

export interface Controller {
  /** Its name on the command line and in the table. */
  name: string;
  version: string;
  /** The name of its Lease, which is in its own namespace. */
  lease: string;
  /** Its elector's retry period. */
  retrySeconds: number;
  /** Builds it, unless it is cached. This needs no lab. */
  build: () => Promise<unknown>;
  /**
   * Loads its image, and gives its objects for the namespace COPY, with one Deployment. It must do only the work
   * in that copy's work namespace, and cluster-wide objects other than CRDs must have COPY in their names.
   */
  manifests: () => Promise<Json[]>;
  work: Work;
  /** Its leader can act where no fence stops it, so `pre-stop` is not safe for it. */
  actsOutsideApi?: boolean;
  /** Resources that every replica writes, whether it leads or not. */
  unledResources?: string[];
  /** It acts only on changes that it sees happen, so it misses those that are made while nobody leads. */
  missesChanges?: boolean;
  /**
   * Its standby's informers run through an outage, and then back off for a minute or so, by chance and whoever leads.
   * That hides what the label does, so its outage is judged by when the lock was taken.
   */
  backsOff?: boolean;
}

/** Pieces of work, each with a name. They are kept in a namespace of their own. */
export interface Work {
  /** How often a piece is asked for, if not every second. */
  everySeconds?: number;
  prepare?: (namespace: string) => Promise<unknown>;
  /** Asks for one piece. It is called again if it fails. */
  ask: (namespace: string, name: string) => Promise<unknown>;
  /** Asks anew for a piece that the controller has given up on, through a fault of its own. */
  retryFailed?: (namespace: string) => Promise<unknown>;
  /** The pieces that the cluster shows as finished. One that was done twice is named twice. */
  finished: (namespace: string) => Promise<string[]>;
  /** The piece that a write of the controller's finishes, given the `objectRef` of its audit event. */
  finishedBy: (object: Json) => string | false;
  clear: (namespace: string) => Promise<unknown>;
}

/** Long enough for a lease of a minute to expire on a busy machine. */
export const PATIENT = { timeout: 300_000, every: 1000 };

export const nameOf = (object: Json): string => object.metadata.name;

export const hasCondition = (object: Json, type: string): boolean =>
  object.status?.conditions?.some((each: Json) => each.type === type && each.status === 'True') === true;

export const ensureNamespace = (name: string): Promise<Json> =>
  api.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });

/** Loads a layer that holds /<program> as an image, and gives the image's name. */
export const programImage = (name: string, tag: string, layer: string, program = name): Promise<string> =>
  loadImage({ name: `lab.test/${name}:${tag}`, layers: [layer], entrypoint: [`/${program}`], user: '65532' });

export const objectsIn = (yaml: string): Json[] =>
  parseAllDocuments(yaml, { uniqueKeys: false })
    .map((document) => document.toJS())
    .filter(Boolean);

/** The objects of a release that is named after its namespace. */
export async function renderChart(namespace: string, chart: string, values: Json): Promise<Json[]> {
  const args = ['template', namespace, chart, '--namespace', namespace, '--values', '-'];
  return objectsIn(await helm(args, { input: JSON.stringify(values) }));
}

export const isDefinition = ({ kind }: Json): boolean => kind === 'CustomResourceDefinition';

/** Runs a command of kubectl's on the objects. */
export const kubectlOn = (items: Json[], args: string[]): Promise<string> =>
  kubectl([...args, '--filename', '-'], { input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) });

export const applyAll = (objects: Json[]): Promise<string> =>
  kubectlOn(objects, ['apply', '--server-side', '--force-conflicts', '--validate=false']);

export interface Workload {
  namespace: string;
  deployment: string;
}

export const deploymentPath = ({ namespace, deployment }: Workload): string =>
  path('deployments', namespace, deployment);

/** Waits until a Deployment has just the pods that it wants, all ready, and gives them. */
export function rolledOut(workload: Workload): Promise<Json[]> {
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
