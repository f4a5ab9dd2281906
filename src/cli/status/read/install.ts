/** Reads the install's settings, and whether its controller, fence and gate are there. */
import { parse } from 'yaml';
import type { Config } from '../../../config/schema.ts';
import { watches } from '../../../enrolment/rules/namespaces.ts';
import { resolveTargets } from '../../../enrolment/rules/target.ts';
import { type Api, METADATA_ONLY } from '../../../kube/api.ts';
import { hasStatus, unless } from '../../../kube/errors.ts';
import { CONFIG_MAPS, NAMESPACES, pathOf } from '../../../kube/paths.ts';
import type { Stored, StringMap } from '../../../objects/kubernetes.ts';
import { PRODUCT } from '../../../objects/names.ts';
import { findInstall, missingFenceParts, missingGateParts, readDeployment } from '../../cluster.ts';
import { DEFAULTS, type Setup } from '../rules/settings.ts';
import { collect } from './lists.ts';

/** What cannot be read is taken to be in order, and goes into `notes`. */
export async function readSetup(api: Api, notes: string[]): Promise<Setup> {
  const search = await findInstall(api, undefined);
  if (search.state === 'unknown') {
    notes.push(`The install is taken to be running with the chart's defaults, since ${search.cause}.`);
  }
  if (search.state !== 'installed') return { ...DEFAULTS, state: search.state };

  const { namespace, config } = search;
  const configMap = await api.call<Stored>('GET', pathOf(CONFIG_MAPS, { namespace, name: PRODUCT }));
  const unlessRefused = (what: string, question: Promise<boolean>): Promise<boolean> =>
    question.catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      notes.push(`You may not read ${what}, which is taken to be in order.`);
      return false;
    });
  const [controllerDown, fenceMissing, gateMissing] = await Promise.all([
    unlessRefused(
      "the controller's Deployment",
      readDeployment(api, namespace).then((deployment) => !deployment?.status?.readyReplicas),
    ),
    config.preStop.enabled &&
      unlessRefused(
        'the fence',
        missingFenceParts(api).then((parts) => parts.length > 0),
      ),
    config.preStop.enabled &&
      unlessRefused(
        'the gate',
        missingGateParts(api).then((parts) => parts.length > 0),
      ),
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

/** The parsed targets have lost their spelling. */
function valuesIn({
  metadata,
  data,
}: Stored & { data?: StringMap }): Pick<Setup, 'release' | 'targetValues'> {
  const { targets = [] } = (parse(data?.['config.yaml'] ?? '') ?? {}) as { targets?: object[] };
  return { release: metadata.annotations?.['meta.helm.sh/release-name'], targetValues: targets };
}
