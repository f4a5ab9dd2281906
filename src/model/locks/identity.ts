/**
 * The holder forms: how election libraries build a holder string from a pod's names. A match shows that the pod could
 * have chosen the string, not that it did.
 *
 * A stamped Lease works with any form. To recognise a new form without a stamp:
 * - Add a pattern to `WRAPPED`, anchored at both ends, whose first group is the pod's name. Unless the string ends in
 *   `_<uuid>`, it is assumed to recur after a restart, which is safe. A new source of names goes in `namesOfPod`.
 * - Add a match and a near miss to test/unit/holder/claim.test.ts, and a row to docs/electors.md.
 */
import type { Container, Pod } from '../kubernetes.ts';
import { isMirror, longRunningContainers, ownerOf } from '../pods.ts';
import { standsIn, standsInSpec, UUID } from '../spec-text.ts';

/**
 * How far a name tells pods apart. `random`: from every other pod. `stable`: from the others that are in its
 * namespace now, but not from its predecessors. `shared`: not at all.
 */
export type Uniqueness = 'random' | 'stable' | 'shared';

export interface Identity {
  uniqueness: Uniqueness;
  /** Whether a restarted container would come back under the same holder string. */
  recurs: boolean;
  /** The string looks random, but no known library makes it, so it may outlast a container after all. */
  mayRecur?: boolean;
  /** The name of the pod, its host or its node that the string was built from. */
  name?: string;
}

/** `<name>_<uuid>`, as controller-runtime makes it. The UUID is new for each process, unless the pod is given it. */
const WITH_UUID = /^(.+)_([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$/;
const WRAPPED = [/^(.+)-external-cert-manager-controller$/, /^elector-(.+)-\d{1,10}$/];
/** Words that look random: a Unix time, a Kubernetes suffix (no vowels), or a mix of letters and digits. */
const RANDOM_WORDS = [/^\d{10,}$/, /^(?!\d+$)[^aeiouy]{8,}$/i, /^(?=.{8})(?:.*\d[a-z]){2}/i];
const MAX_HOSTNAME = 63;

export const JOB_INDEX_ANNOTATION = 'batch.kubernetes.io/job-completion-index';

/** The names that a holder string may have been built from. */
export function namesInHolder(holder: string): string[] {
  if (holder === '') return [];
  return [holder, ...[WITH_UUID, ...WRAPPED].flatMap((form) => form.exec(holder)?.[1] ?? [])];
}

/** The names that a process in the pod may take for its own. */
export function namesOfPod(pod: Pod): Map<string, Uniqueness> {
  const { name } = pod.metadata;
  const own = hasRandomName(pod) ? 'random' : 'stable';
  const names = new Map<string, Uniqueness>([[name, isMirror(pod) ? 'shared' : own]]);

  const hostname = hostnameOf(pod);
  if (hostname !== undefined) {
    // A StatefulSet sets spec.hostname to the pod's name, which is no more shared than that name.
    const ownName = hostname === name && !pod.spec.hostNetwork && !isMirror(pod);
    names.set(hostname, ownName ? own : 'shared');
    // The CSI sidecars spell `a.b` as `a-b`. Two pods can then share the name, unless it has a random suffix.
    const dashed = hostname.replaceAll(/[^a-zA-Z0-9-]/g, '-');
    if (!names.has(dashed)) names.set(dashed, ownName && own === 'random' ? own : 'shared');
  }
  if (pod.spec.nodeName && readsNodeName(pod)) names.set(pod.spec.nodeName, 'shared');
  return names;
}

/** Undefined unless the whole holder string is one that this pod could have chosen. */
export function identify(holder: string, pod: Pod): Identity | undefined {
  const names = namesOfPod(pod);
  const name = namesInHolder(holder).find((each) => names.has(each));
  const uniqueness = names.get(name ?? '');
  if (!uniqueness) return undefined;
  const uuid = WITH_UUID.exec(holder)?.[2];
  const recurs = uuid === undefined || uuid === pod.metadata.uid || standsInSpec(uuid, pod);
  return { uniqueness, name, recurs };
}

/** What can be said of any holder string, once a stamp has shown that this pod wrote it. */
export function identifyStamped(holder: string, pod: Pod): Identity {
  const known = identify(holder, pod);
  if (known) return known.recurs ? known : { ...known, uniqueness: 'random' };

  const { uid } = pod.metadata;
  const name = nameWithin(holder, pod);
  if (randomParts(holder, pod).some((part) => !standsInSpec(part, pod))) {
    return { uniqueness: 'random', name, recurs: false, mayRecur: true };
  }
  const uniqueness = holder.includes(uid) ? 'random' : (namesOfPod(pod).get(name ?? '') ?? 'shared');
  return { uniqueness, name, recurs: true };
}

/**
 * Whether the holder string belongs to the workload or to a task, and not to a pod or a node. The pod's replacement
 * then resumes the lock, and a release would let somebody else in between. `reused` says that an earlier pod had it.
 */
export function isFixed(holder: string, pod: Pod, reused: boolean): boolean {
  const names = namesOfPod(pod);
  const name = nameWithin(holder, pod);
  if (names.has(holder) || names.get(name ?? '') === 'random' || holder.includes(pod.metadata.uid))
    return false;
  if (standsInSpec(holder, pod)) return true;
  const parts = randomParts(holder, pod);
  if (parts.some((part) => !standsInSpec(part, pod))) return reused;
  // On the host's network, a plain word may be the host's name, which need not be the node's.
  return name === undefined && (parts.length > 0 || (reused && !pod.spec.hostNetwork));
}

/** The parts of the holder string that look random. A pod's or a node's name does not count, as it outlasts a restart. */
function randomParts(holder: string, pod: Pod): string[] {
  const rest = [pod.metadata.uid, nameWithin(holder, pod), pod.spec.nodeName].reduce<string>(
    (text, own) => (own ? text.replaceAll(own, ' ') : text),
    holder,
  );
  const words = rest.replaceAll(UUID, ' ').split(/[^a-z0-9]+/i);
  return [
    ...(rest.match(UUID) ?? []),
    ...words.filter((word) => RANDOM_WORDS.some((form) => form.test(word))),
  ];
}

/** The longest of the pod's names that stands in the holder string. */
export function nameWithin(holder: string, pod: Pod): string | undefined {
  return [...namesOfPod(pod).keys()]
    .filter((name) => standsIn(holder, name))
    .sort((a, b) => b.length - a.length)[0];
}

// This goes by the owner's kind and not by generateName, which a StatefulSet's pods have too.
function hasRandomName(pod: Pod): boolean {
  const kind = ownerOf(pod)?.kind;
  const indexed = pod.metadata.annotations?.[JOB_INDEX_ANNOTATION] !== undefined;
  return kind === 'ReplicaSet' || kind === 'DaemonSet' || (kind === 'Job' && !indexed);
}

function hostnameOf({ metadata, spec }: Pod): string | undefined {
  if (spec.hostNetwork) return spec.nodeName;
  const hostname = spec.hostnameOverride ?? spec.hostname ?? metadata.name;
  return hostname.length > MAX_HOSTNAME ? hostname.slice(0, MAX_HOSTNAME).replace(/[-.]+$/, '') : hostname;
}

function readsNodeName(pod: Pod): boolean {
  return longRunningContainers(pod.spec).some((container) => nodeNameVariables(container).length > 0);
}

export function nodeNameVariables({ env = [] }: Container): NonNullable<Container['env']> {
  return env.filter((variable) => variable.valueFrom?.fieldRef?.fieldPath === 'spec.nodeName');
}
