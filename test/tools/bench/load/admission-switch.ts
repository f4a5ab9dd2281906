/** Takes the product out of the API server's admission, for a baseline, and puts it back. */
import { api, path, pathOf, PRODUCT, sleep, until, type Json } from '../../../lab/index.ts';

export const POLICIES = ['validatingadmissionpolicies', 'validatingadmissionpolicybindings'];
export const WEBHOOKS = ['mutatingwebhookconfigurations', 'validatingwebhookconfigurations'];

/** The API server reloads its policies this often. */
const POLICY_RELOAD_MS = 1000;

async function installed(resource: string): Promise<Json[]> {
  const { items } = await api.get(`${path(resource)}?labelSelector=app.kubernetes.io/name%3D${PRODUCT}`);
  // The items of a list do not say their kind.
  return Promise.all((items ?? []).map(({ metadata }: Json) => api.get(path(resource, '', metadata.name))));
}

/**
 * Gives a function that installs or removes the product's objects of these resources. It returns once the API server
 * acts on that: each probe says whether some part is in force.
 */
export async function admissionSwitch(
  resources: string[],
  probes: (() => Promise<boolean>)[],
): Promise<(on: boolean) => Promise<void>> {
  const objects = (await Promise.all(resources.map(installed))).flat();
  let isOn = true;
  return async (on) => {
    if (on === isOn) return;
    isOn = on;
    for (const object of objects) {
      const metadata = { ...object.metadata, resourceVersion: undefined };
      await (on ? api.create({ ...object, metadata }) : api.delete(pathOf(object)));
    }
    // Not every policy has a probe.
    await sleep(POLICY_RELOAD_MS * 1.2);
    for (const probe of probes)
      await until(`admission to be ${on ? 'on' : 'off'}`, async () => (await probe()) === on);
  };
}
