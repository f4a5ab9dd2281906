/** Reads the install's settings, and whether its controller, fence and gate are there. */
import { parse } from 'yaml';
import { callsWebhookIn, hasFence, replacesPods } from '../../../model/config/schema.ts';
import { watches } from '../../../model/enrolment/namespaces.ts';
import { resolveTargets } from '../../../model/enrolment/target.ts';
import { METADATA_ONLY } from '../../../cluster/client/api.ts';
import { unless } from '../../../cluster/client/errors.ts';
import { NAMESPACES, pathOf } from '../../../cluster/client/paths.ts';
import type { Stored } from '../../../model/kubernetes.ts';
import { FENCE_POLICY, GATE_POLICY } from '../../../model/names.ts';
import { findInstall, type Install, missingParts, readDeployment } from '../../cluster.ts';
import { DEFAULTS, type Setup } from '../rules/settings.ts';
import type { Reader } from './reader.ts';

/** A part that the user may not read is assumed to be in order, and a note says so. */
export async function readSetup(reader: Reader): Promise<Setup> {
  const { api, notes } = reader;
  const search = await findInstall(api, undefined);
  if (search.state === 'unknown') {
    notes.add(`The install is taken to be running with the chart's defaults, since ${search.cause}.`);
  }
  if (search.state !== 'installed') return { ...DEFAULTS, state: search.state };

  const { namespace, config, configMap } = search;
  const { namespaces, configMapLocks, endpointsLocks, wake, preStop, shim } = config;
  const ask = async (what: string, question: Promise<boolean>): Promise<boolean> =>
    (await reader.optional(question, `You may not read ${what}, which is taken to be in order.`)) ?? false;
  const isMissing = async (policy: string): Promise<boolean> => (await missingParts(api, policy)).length > 0;
  const isDown = async (): Promise<boolean> => !(await readDeployment(api, namespace))?.status?.readyReplicas;
  // Parsing changes the form of the targets, and `-o values` must repeat them as they were written.
  const written = parse(configMap.data?.['config.yaml'] ?? '') as { targets?: object[] } | null;
  return {
    state: 'installed',
    namespace,
    release: configMap.metadata.annotations?.['meta.helm.sh/release-name'],
    ...{ namespaces, configMapLocks, endpointsLocks, wake, preStop: preStop.enabled },
    withoutWebhook: callsWebhookIn(config, 'kube-system') ? [] : ['kube-system'],
    hasFence: hasFence(config),
    replacePods: replacesPods(config),
    shimDelivery: shim.delivery ?? DEFAULTS.shimDelivery,
    ...(await readTargets(reader, search)),
    targetValues: written?.targets ?? [],
    controllerDown: await ask("the controller's Deployment", isDown()),
    fenceMissing: hasFence(config) && (await ask('the fence', isMissing(FENCE_POLICY))),
    gateMissing: preStop.enabled && (await ask('the gate', isMissing(GATE_POLICY))),
  };
}

async function readTargets(
  reader: Reader,
  { namespace, config }: Install,
): Promise<Pick<Setup, 'targets' | 'existingNamespaces'>> {
  if (config.targets.length === 0) return { targets: [] };
  const labelsOf = ({ metadata }: Stored) => [metadata.name, metadata.labels] as const;
  const all = await unless([403], reader.list(pathOf(NAMESPACES), labelsOf, { headers: METADATA_ONLY }));
  if (!all && config.targets.some(({ namespaceSelector }) => namespaceSelector)) {
    reader.notes.add(
      'You may not list namespaces, so pods that a namespaceSelector enrols are shown as not labelled.',
    );
  }
  return {
    targets: resolveTargets(config.targets, namespace, all && new Map(all)),
    existingNamespaces: all?.map(([name]) => name).filter((name) => watches(config, name)),
  };
}
