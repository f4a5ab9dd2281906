/** Copies of a controller that run side by side, each with its own namespace, lock and work. */
import { api, holderOf, path, stampOf, until, type Json } from '../lab/index.ts';
import {
  applyAll,
  COPY,
  deploymentPath,
  ensureNamespace,
  isDefinition,
  nameOf,
  PATIENT,
  rolledOut,
  workNamespace,
  type Controller,
  type Workload,
} from './controller.ts';

export const ELECTION = 'lease-handoff.io/election';

/** What each mode adds to the pod template. `pre-stop` gets the wait that `enabled` has by itself. */
const MODES = {
  none: { labels: {}, annotations: {} },
  enabled: { labels: { [ELECTION]: 'enabled' }, annotations: {} },
  'pre-stop': { labels: { [ELECTION]: 'pre-stop' }, annotations: { 'lease-handoff.io/wait': '90s' } },
};

export type Mode = keyof typeof MODES;

export const modesOf = ({ actsOutsideApi }: Controller): Mode[] =>
  actsOutsideApi ? ['none', 'enabled'] : ['none', 'enabled', 'pre-stop'];

export interface Copy extends Workload {
  controller: Controller;
  mode: Mode;
  /** The spec of its Deployment. */
  spec: Json;
}

export const leasePath = ({ namespace, controller }: Copy): string =>
  path('leases', namespace, controller.lease);

const installed = new Map<Controller, Promise<Json[]>>();

/** Installs what all copies share, and gives the objects that each needs for itself. */
async function installShared(controller: Controller): Promise<Json[]> {
  const objects = await controller.manifests();
  if (objects.some(isDefinition)) await applyAll(objects.filter(isDefinition));
  return objects.filter((object) => !isDefinition(object));
}

/** Installs a copy for each mode, all but its Deployment. `group` keeps them apart from other such copies. */
export async function installCopies(controller: Controller, modes: Mode[], group: string): Promise<Copy[]> {
  const shared = installed.get(controller) ?? installShared(controller);
  installed.set(controller, shared);
  const text = JSON.stringify(await shared);

  const install = async (mode: Mode): Promise<Copy> => {
    const namespace = `${controller.name}-${mode}-${group}`;
    const objects: Json[] = JSON.parse(text.replaceAll(COPY, namespace));
    await Promise.all([namespace, workNamespace(namespace)].map(ensureNamespace));
    await applyAll(objects.filter(({ kind }) => kind !== 'Deployment'));
    const prepare = async () => (await controller.work.prepare?.(workNamespace(namespace)), true);
    await until(`the work of ${namespace} to be prepared`, prepare, PATIENT);

    const { spec } = objects.find(({ kind }) => kind === 'Deployment');
    const { metadata } = spec.template;
    metadata.labels = { ...metadata.labels, ...MODES[mode].labels };
    metadata.annotations = { ...metadata.annotations, ...MODES[mode].annotations };
    // So many copies would not fit on one node.
    for (const container of spec.template.spec.containers) delete container.resources;
    return { controller, mode, namespace, deployment: '', spec };
  };
  return Promise.all(modes.map(install));
}

/**
 * Gives the copy a new Deployment, with these fields added to its pods. Its name is new too, so that nothing
 * carries over: neither the kubelet's back-off, nor the product's limit on replacing one workload's leader.
 */
export async function start(copy: Copy, { replicas = copy.spec.replicas, pod = {} } = {}): Promise<void> {
  const { namespace, spec } = copy;
  const template = { ...spec.template, spec: { ...spec.template.spec, ...pod } };
  const created = await api.create({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { namespace, generateName: `${copy.controller.name}-` },
    spec: { ...spec, replicas, template },
  });
  copy.deployment = nameOf(created);
}

export const scaleUp = (copy: Copy): Promise<unknown> =>
  api.patch(deploymentPath(copy), { spec: { replicas: copy.spec.replicas } });

/** Leaves no pod, no lock and no work, also of an earlier run. */
export async function stop(copy: Copy): Promise<void> {
  const { namespace, controller } = copy;
  await api.delete(path('deployments', namespace));
  const gone = async (): Promise<boolean> => (await api.list(path('pods', namespace))).length === 0;
  await until(`the pods of ${namespace} to go`, gone, PATIENT);
  await api.delete(leasePath(copy));
  await controller.work.clear(workNamespace(namespace));
}

/** Waits until the copy has rolled out and one of its pods holds the lock, stamped if it is labelled. Gives that pod. */
export async function leaderOf(copy: Copy): Promise<Json> {
  const pods = await rolledOut(copy);
  const holder = async (): Promise<Json> => {
    const lease = await api.get(leasePath(copy));
    const pod = pods.find((each) => holderOf(lease).startsWith(nameOf(each)));
    return pod && (copy.mode === 'none' || stampOf(lease).startsWith(pod.metadata.uid)) && pod;
  };
  return until(`a pod of ${copy.namespace} to lead`, holder, PATIENT);
}
