import { DEFAULTS, type Setup } from '../../core/status/setup.ts';
import type { Api } from '../../kube/api.ts';
import { hasStatus } from '../../kube/errors.ts';
import { findInstall, missingFenceParts, missingGateParts, readDeployment } from '../install.ts';

/** What cannot be read is taken to be in order, and goes into `notes`. */
export async function readSetup(api: Api, notes: string[]): Promise<Setup> {
  const search = await findInstall(api, undefined);
  if (search.state === 'unknown') {
    notes.push(`The install is taken to be running with the chart's defaults, since ${search.cause}.`);
  }
  if (search.state !== 'installed') return { ...DEFAULTS, state: search.state };

  const { namespace, config } = search;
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
  const { namespaces, configMapLocks, endpointsLocks, targets, preStop } = config;
  const settings = { namespaces, configMapLocks, endpointsLocks, targets, preStop: preStop.enabled };
  return { state: 'installed', namespace, ...settings, controllerDown, fenceMissing, gateMissing };
}
