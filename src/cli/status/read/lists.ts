/** Lists locks, pods, workloads and histories. */
import { METADATA_ONLY } from '../../../cluster/client/api.ts';
import { unless } from '../../../cluster/client/errors.ts';
import { HISTORIES, LEASES, LOCKS, pathOf, PODS } from '../../../cluster/client/paths.ts';
import { settingsFor } from '../../../model/enrolment/enrol.ts';
import { isMeantForUs } from '../../../model/enrolment/keys.ts';
import { dig } from '../../../model/json.ts';
import type { Lease, Namespaced, Pod } from '../../../model/kubernetes.ts';
import { namesInHolder, namesOfPod } from '../../../model/locks/identity.ts';
import type { AnnotatedKind, Lock } from '../../../model/locks/lock.ts';
import {
  API_SERVER_LABEL,
  NODE_LEASE_NAMESPACE,
  readAnnotated,
  readLease,
} from '../../../model/locks/read.ts';
import { STAMP_ANNOTATION } from '../../../model/names.ts';
import { isInjected } from '../../../model/pods.ts';
import { specTextOf } from '../../../model/spec-text.ts';
import { parseTime } from '../../../model/time.ts';
import { type HandoverHistory, readHistory } from '../../../observe/rules/record.ts';
import { USUAL_LOCK_NAMESPACE } from '../rules/pod-names.ts';
import type { SeenLock } from '../rules/rows.ts';
import type { Setup } from '../rules/settings.ts';
import {
  type Definition,
  definitionOf,
  ROLLING_KINDS,
  trimPod,
  type WorkloadObject,
} from '../rules/workloads.ts';
import { type Reader, required } from './reader.ts';

// Every node and every API server has a Lease as its heartbeat. Those are no elections, and are left out.
export const ELECTIONS_ONLY = {
  fieldSelector: `metadata.namespace!=${NODE_LEASE_NAMESPACE}`,
  labelSelector: `!${API_SERVER_LABEL}`,
};

/** Lists the locks of one namespace or of all. It also tries other namespaces, where the pods may hold locks too. */
export async function listLocks(
  reader: Reader,
  namespace: string | undefined,
  now: number,
): Promise<SeenLock[]> {
  const leasesIn = (name?: string): Promise<Lock[]> =>
    reader.list(pathOf(LEASES, { namespace: name }), readSeen, { query: ELECTIONS_ONLY });
  const annotatedIn = (kind: AnnotatedKind, name?: string): Promise<Lock[]> => {
    const read = (object: Namespaced): Lock | undefined => readAnnotated(kind, object, now);
    return reader.list(pathOf(LOCKS[kind], { namespace: name }), read, { headers: METADATA_ONLY });
  };
  const elsewhere = namespace !== undefined && namespace !== USUAL_LOCK_NAMESPACE;

  const all = await reader.optional(
    leasesIn(),
    'You may not list all Leases, so locks in other namespaces may be missing.',
  );
  const lists: (Lock[] | undefined)[] = [all ?? (await required('Leases', namespace, leasesIn(namespace)))];
  if (!all && elsewhere) lists.push(await unless([403], leasesIn(USUAL_LOCK_NAMESPACE)));
  for (const kind of ['ConfigMap', 'Endpoints'] as const) {
    const note = `You may not list ${kind === 'ConfigMap' ? 'ConfigMaps' : kind}, so ${kind} locks are missing.`;
    lists.push(await reader.optional(annotatedIn(kind, namespace), note));
    if (elsewhere) lists.push(await unless([403], annotatedIn(kind, USUAL_LOCK_NAMESPACE)));
  }
  return lists.flatMap((list) => list ?? []);
}

function readSeen(lease: Lease): SeenLock {
  const { managedFields, annotations } = lease.metadata;
  const renewal = managedFields?.find(({ fieldsV1 }) => dig(fieldsV1, ['f:spec', 'f:renewTime']));
  return Object.assign(readLease(lease), {
    writtenAt: parseTime(dig(renewal, ['time'])),
    lastHolder: annotations?.[STAMP_ANNOTATION]?.split('/')[2],
  });
}

/** A pod is kept whole only if it has our keys, is enrolled or injected, or if a stamp or a holder string points to it. */
export function listPods(
  reader: Reader,
  namespace: string | undefined,
  locks: Lock[],
  setup: Setup,
): Promise<Pod[]> {
  const names = new Set(locks.flatMap(({ holder, stamp }) => [...namesInHolder(holder), stamp?.writer]));
  return reader.list(pathOf(PODS, { namespace }), (pod: Pod) => {
    const keys = Object.keys({ ...pod.metadata.labels, ...pod.metadata.annotations });
    const isOurs =
      keys.some(isMeantForUs) || settingsFor(pod, setup.targets) !== undefined || isInjected(pod.spec);
    const isNamed = [pod.metadata.uid, ...namesOfPod(pod).keys()].some((name) => names.has(name));
    delete pod.metadata.managedFields;
    // Each of a pod's locks is compared with this text several times.
    return isOurs || isNamed ? Object.assign(pod, { specText: specTextOf(pod) }) : trimPod(pod);
  });
}

export async function listDefinitions(reader: Reader, namespace: string | undefined): Promise<Definition[]> {
  const lists = [];
  for (const kind of ROLLING_KINDS) {
    const path = pathOf({ apiVersion: 'apps/v1', resource: `${kind.toLowerCase()}s` }, { namespace });
    const list = reader.list(path, (object: WorkloadObject) => definitionOf(kind, object));
    lists.push(
      await reader.optional(
        list,
        `You may not list ${kind}s, so their labels and strategies are not checked.`,
      ),
    );
  }
  return lists.flatMap((list) => list ?? []);
}

export async function listHistories(reader: Reader): Promise<HandoverHistory[]> {
  const list = reader.list(pathOf(HISTORIES), readHistory);
  const orNone = reader.optional(list, 'You may not list HandoverHistories, so every time is an estimate.');
  const histories = await unless(
    [404],
    orNone.then((found) => found ?? []),
  );
  if (!histories) reader.notes.add('This install keeps no HandoverHistories, so every time is an estimate.');
  return histories ?? [];
}
