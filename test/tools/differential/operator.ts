/** What an operator does to the install, with the commands that a user would type, and how the lab gets it back. */
import {
  api,
  CHART,
  cluster,
  helm,
  kubectl,
  NODE_NAME,
  nodeNames,
  path,
  PRODUCT,
  product,
  sleep,
  until,
  type Json,
  type ProductRelease,
} from '../../lab/index.ts';
import { healthy, placeReplicas } from '../../nodes/placement.ts';
import type { Action } from './set-up.ts';

export interface Operation {
  /** Where the leaders must be. */
  node?: string;
  /** Resolves when the product is ready for it. */
  ready?: Promise<unknown>;
  act: () => Promise<unknown>;
  /** Called once the batch's pods are gone. */
  undo: () => Promise<unknown>;
}

const HERE = ['--namespace', PRODUCT];
const SLOW = { timeout: 180_000, every: 500 };
const NAMESPACE = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: PRODUCT } };

/** Helm would adopt an object that is still being deleted, and the new install would then lose it. */
async function removalFinished(): Promise<void> {
  const collections = [
    ...['validatingadmissionpolicies', 'validatingadmissionpolicybindings', 'customresourcedefinitions'],
    ...['mutatingwebhookconfigurations', 'validatingwebhookconfigurations'],
    ...['clusterroles', 'clusterrolebindings', 'namespaces'],
  ].map((resource) => path(resource));
  const own = ['pods', 'deployments', 'serviceaccounts', 'roles', 'rolebindings', 'services', 'configmaps'];
  const isLeft = ({ metadata }: Json): boolean =>
    metadata.deletionTimestamp && `${metadata.namespace}/${metadata.name}`.includes(PRODUCT);
  const probe = async (): Promise<boolean> => {
    const lists = await Promise.all(
      [...collections, ...own.map((each) => path(each, PRODUCT))].map(api.list),
    );
    const fence = await api.find(path('fences', '', 'default'));
    const left = lists.flat().filter(isLeft);
    if (fence?.metadata.deletionTimestamp) left.push(fence);
    if (left.length === 0) return true;
    throw new Error(left.map(({ metadata }) => `${metadata.name} [${metadata.finalizers ?? ''}]`).join(', '));
  };
  await until('the removal to finish', probe, SLOW);
}

/** With the chart's default values, whatever was there before. */
export async function reinstall(release?: ProductRelease): Promise<void> {
  await product.uninstall();
  await removalFinished();
  await product.install({}, { release });
}

/**
 * Without us, a lost node's pods are replaced after 350 s. It comes back long before, so a control's gap is only the
 * least that it could be. `node-returns` comes back at about the time that a leader is replaced.
 */
const AWAY_MS = { 'api-outage': 20_000, 'lost-node': 40_000, 'node-returns': 15_000 };
/** A stranded leader is replaced only after 60 s of contact with the API server. */
const CONTACT_MS = 62_000;

async function loseNode(ms: number): Promise<Operation> {
  const node = nodeNames().at(-1) ?? '';
  await placeReplicas('node-1', 'node-2');
  const act = async (): Promise<void> => {
    await cluster.cut(node);
    await sleep(ms);
    await cluster.reconnect(node);
  };
  return { node, ready: sleep(CONTACT_MS), act, undo: () => healthy(node) };
}

/** Does beforehand all that it can, so that `act` takes effect soon. */
export async function prepare(action: Action, release?: ProductRelease): Promise<Operation> {
  const install = async (): Promise<void> => {
    await removalFinished();
    await product.install({}, { release });
  };
  const disable = (): Promise<string> =>
    helm([
      ...['upgrade', PRODUCT, release?.chart ?? CHART, ...HERE],
      ...['--force-conflicts', '--reuse-values', '--set', 'preStop.enabled=false'],
    ]);

  switch (action) {
    case 'nothing':
      return { act: async () => {}, undo: async () => {} };
    case 'restart':
      return {
        act: () => kubectl(['rollout', 'restart', `deployment/${PRODUCT}`, ...HERE]),
        undo: product.ready,
      };
    case 'scale-to-0':
      return {
        act: () => kubectl(['scale', `deployment/${PRODUCT}`, '--replicas=0', ...HERE]),
        undo: install,
      };
    case 'uninstall':
      return { act: () => helm(['uninstall', PRODUCT, ...HERE]), undo: install };
    case 'disable-pre-stop':
      return { act: disable, undo: install };
    case 'rollback':
      // The revision to return to is one without the fence and the gate.
      await disable();
      await install();
      return { act: () => helm(['rollback', PRODUCT, ...HERE, '--force-conflicts']), undo: install };
    case 'kubectl-delete': {
      // As manifests/install.yaml, which begins with the Namespace.
      const input = `---\n${JSON.stringify(NAMESPACE)}\n${await helm(['get', 'manifest', PRODUCT, ...HERE])}`;
      const act = (): Promise<string> =>
        kubectl(['delete', '--filename', '-', '--ignore-not-found', '--wait=false'], { input });
      return { act, undo: install };
    }
    case 'api-outage': {
      const act = async (): Promise<void> => {
        await cluster.stop('apiserver');
        await sleep(AWAY_MS[action]);
        await cluster.start('apiserver');
      };
      return { act, undo: product.ready };
    }
    case 'lost-node':
    case 'node-returns':
      return loseNode(AWAY_MS[action]);
    case 'drop-packets': {
      const replicas = (await product.pods()).map(({ status }) => status.podIP).join(',');
      const rule = ['OUTPUT', '-p', 'tcp', '-d', replicas, '--dport', '10250', '-j', 'DROP'];
      const iptables = (verb: string): Promise<string> => cluster.on(NODE_NAME, ['iptables', verb, ...rule]);
      return { act: () => iptables('-I'), undo: () => iptables('-D').then(product.ready) };
    }
  }
}
