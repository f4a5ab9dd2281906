/** Finishes a removal that the replicas could not. It deletes nothing itself: that is for whatever made the install. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Api } from '../../cluster/client/api.ts';
import { connect, type ConnectOptions } from '../../cluster/client/connect.ts';
import { DEPLOYMENTS, NAMESPACES, pathOf, type Resource } from '../../cluster/client/paths.ts';
import type { Namespaced, Stored } from '../../model/kubernetes.ts';
import { readLease } from '../../model/locks/read.ts';
import { PRODUCT } from '../../model/names.ts';
import { type Flight, Flights } from '../../removal/flights.ts';
import { cleanLease, cleanLeases, cleanNamespace, listOffers } from '../../removal/leftovers.ts';
import { allOf, type Objects, readObjects, type Scope, SERVICE_ACCOUNTS } from '../../removal/objects.ts';
import { isHeld } from '../../removal/rules/finalizers.ts';
import { isDeleting, isStaying } from '../../model/pods.ts';
import { emptyUnusedFence, isRemoving, letGoOfSupport, sweepPods } from '../../removal/sweep.ts';
import { serverVersion } from '../cluster.ts';
import { count, printable, shellCommand, some } from '../text.ts';

const POLL_MS = 1000;
const CRD_POLLS = 90;
const CRDS: Resource = { apiVersion: 'apiextensions.k8s.io/v1', resource: 'customresourcedefinitions' };

export async function uninstall(options: ConnectOptions): Promise<void> {
  const api = connect(options);
  try {
    await serverVersion(api);
    const [deployments, [account]] = await Promise.all([
      findOurs(api, DEPLOYMENTS),
      findOurs(api, SERVICE_ACCOUNTS),
    ]);
    const deployment = deployments.find(isStaying);
    const installNamespace = (deployment ?? account)?.metadata.namespace ?? PRODUCT;
    const scope = { installNamespace, namespaces: [], hasRoles: true };
    if (!deployment) {
      await takeFinalizersOff(api, scope, (objects) => allOf(objects).some(({ object }) => isHeld(object)));
      await awaitCrds(api);
      await cleanUp(api);
    } else if (await takeFinalizersOff(api, scope, isRemoving)) {
      // A rollback or an upgrade has removed a part, and the rest still needs its labels.
      console.log(`The deleted parts are gone. ${stillInstalled(deployment)}`);
    } else {
      throw new Error(`nothing was changed. ${stillInstalled(deployment)}`);
    }
  } finally {
    api.close();
  }
}

function findOurs(api: Api, kind: Resource): Promise<Namespaced[]> {
  const query = {
    labelSelector: `app.kubernetes.io/name=${PRODUCT}`,
    fieldSelector: `metadata.name=${PRODUCT}`,
  };
  return api.list(pathOf(kind), { query });
}

function stillInstalled({ metadata: { namespace, annotations } }: Namespaced): string {
  const release = annotations?.['meta.helm.sh/release-name'];
  const how = release
    ? `run "${printable(shellCommand(['helm', 'uninstall', release, '-n', namespace]))}"`
    : 'delete what you applied, as with "kubectl delete -f manifests/install.yaml"';
  return `The install in ${namespace} is still there. To remove it, ${how}, and then this command again.`;
}

/** Sweeps for as long as `isPending`, and gives whether there was anything to do. */
async function takeFinalizersOff(
  api: Api,
  scope: Scope,
  isPending: (objects: Objects) => boolean,
): Promise<boolean> {
  const flights = new Flights(api, scope.namespaces, () => undefined);
  let said = '';
  for (let worked = false; ; worked = true) {
    const objects = await readObjects(api, scope);
    if (!isPending(objects)) return worked;

    const inFlight = await sweepPods(api, objects, flights);
    if (inFlight.length === 0) {
      await emptyUnusedFence(api, objects, scope.installNamespace);
      await letGoOfSupport(api, objects);
      console.log('Took the finalizers off.');
      return true;
    }
    const missing = inFlight.filter(({ isMissing }) => isMissing);
    if (missing.length > 0) await withdrawOffers(api, missing);
    const line = `Waiting until these pods have ended, or have been gone for 30 s: ${some(inFlight.map(nameOf), 6)}`;
    if (line !== said) console.log((said = line));
    await sleep(POLL_MS);
  }
}

function nameOf({ uid, namespace, name }: Flight): string {
  return namespace && name ? printable(`${namespace}/${name}`) : `the pod with the UID ${uid}`;
}

/** The offer of a pod that still runs must stand: it may be draining without renewing, and the gate guards that. */
async function withdrawOffers(api: Api, missing: Flight[]): Promise<void> {
  for (const lease of await listOffers(api, [])) {
    if (!missing.some(({ uid }) => uid === readLease(lease).stamp?.writer)) continue;
    await cleanLease(api, lease);
    console.log(`Withdrew the offer of ${lease.metadata.namespace}/${lease.metadata.name}.`);
  }
}

/** The API server looks only every 5 s whether a deleted CRD's last object has gone. Until then the chart cannot be installed. */
async function awaitCrds(api: Api): Promise<void> {
  const options = { query: { labelSelector: `app.kubernetes.io/name=${PRODUCT}` } };
  for (let polls = 0; ; polls++) {
    const [going] = (await api.list<Stored>(pathOf(CRDS), options)).filter(isDeleting);
    if (!going) return;
    if (polls === CRD_POLLS)
      throw new Error(
        `the CRD ${going.metadata.name} is still being deleted. Look for another program's finalizer on it, or on its objects.`,
      );
    await sleep(POLL_MS);
  }
}

/** Nothing says any more which Namespace was the install's, so all are looked at. */
async function cleanUp(api: Api): Promise<void> {
  for (const namespace of await api.list<Stored>(pathOf(NAMESPACES))) {
    if (await cleanNamespace(api, namespace))
      console.log(`Cleaned the Namespace ${namespace.metadata.name}.`);
  }
  console.log(`Cleaned ${count(await cleanLeases(api, []), 'Lease')}. The removal is finished.`);
}
