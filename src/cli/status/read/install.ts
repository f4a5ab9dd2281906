/** Reads the install's settings, and whether its controller, fence and gate are there. */
import { parse } from 'yaml';
import type { Config } from '../../../model/config/schema.ts';
import { watches } from '../../../model/enrolment/namespaces.ts';
import { resolveTargets } from '../../../model/enrolment/target.ts';
import { type Api, METADATA_ONLY } from '../../../cluster/client/api.ts';
import { hasStatus, unless } from '../../../cluster/client/errors.ts';
import { CONFIG_MAPS, NAMESPACES, pathOf } from '../../../cluster/client/paths.ts';
import type { Stored } from '../../../model/kubernetes.ts';
import { FENCE_POLICY, GATE_POLICY, PRODUCT } from '../../../model/names.ts';
import { type ConfigMap, findInstall, missingParts, readDeployment } from '../../cluster.ts';
import { DEFAULTS, type Setup } from '../rules/settings.ts';
import { collect } from './lists.ts';

/** A part that the user may not read is assumed to be in order, and a note says so. */
export async function readSetup(api: Api, notes: string[]): Promise<Setup> {
  const search = await findInstall(api, undefined);
  if (search.state === 'unknown') {
    notes.push(`The install is taken to be running with the chart's defaults, since ${search.cause}.`);
  }
  if (search.state !== 'installed') return { ...DEFAULTS, state: search.state };

  const { namespace, config } = search;
  const configMap = await api.call<ConfigMap>('GET', pathOf(CONFIG_MAPS, { namespace, name: PRODUCT }));
  const unlessRefused = (what: string, question: Promise<boolean>): Promise<boolean> =>
    question.catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      notes.push(`You may not read ${what}, which is taken to be in order.`);
      return false;
    });
  const isMissing = async (policy: string): Promise<boolean> => (await missingParts(api, policy)).length > 0;
  const isDown = readDeployment(api, namespace).then((deployment) => !deployment?.status?.readyReplicas);
  const [controllerDown, fenceMissing, gateMissing] = await Promise.all([
    unlessRefused("the controller's Deployment", isDown),
    config.preStop.enabled && unlessRefused('the fence', isMissing(FENCE_POLICY)),
    config.preStop.enabled && unlessRefused('the gate', isMissing(GATE_POLICY)),
  ]);
  const { namespaces, configMapLocks, endpointsLocks, preStop, shim } = config;
  return {
    state: 'installed',
    namespace,
    ...{ namespaces, configMapLocks, endpointsLocks, preStop: preStop.enabled },
    shimDelivery: shim.delivery ?? DEFAULTS.shimDelivery,
    ...(await readTargets(api, namespace, config, notes)),
    ...valuesIn(configMap),
    ...{ controllerDown, fenceMissing, gateMissing },
  };
}

async function readTargets(
  api: Api,
  installNamespace: string,
  config: Config,
  notes: string[],
): Promise<Pick<Setup, 'targets' | 'existingNamespaces'>> {
  if (config.targets.length === 0) return { targets: [] };
  const all = await unless(
    [403],
    collect(api, pathOf(NAMESPACES), { headers: METADATA_ONLY }, ({ metadata }: Stored) => {
      return [metadata.name, metadata.labels] as const;
    }),
  );
  if (!all && config.targets.some(({ namespaceSelector }) => namespaceSelector)) {
    notes.push(
      'You may not list namespaces, so pods that a namespaceSelector enrols are shown as not labelled.',
    );
  }
  return {
    targets: resolveTargets(config.targets, installNamespace, all && new Map(all)),
    existingNamespaces: all?.map(([name]) => name).filter((name) => watches(config, name)),
  };
}

/** Reads the targets again as they were written, because parsing changes their form and `-o values` repeats them. */
function valuesIn({ metadata, data }: ConfigMap): Pick<Setup, 'release' | 'targetValues'> {
  const { targets = [] } = (parse(data?.['config.yaml'] ?? '') ?? {}) as { targets?: object[] };
  return { release: metadata.annotations?.['meta.helm.sh/release-name'], targetValues: targets };
}
