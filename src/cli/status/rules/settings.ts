/**
 * The install's settings, and a pod's. A pod's are given as labels and annotations, even if they come from a
 * target.
 */
import { saidToActOutside, targetOf } from '../../../model/enrolment/enrol.ts';
import { isMeantForUs } from '../../../model/enrolment/keys.ts';
import type { WakeRule } from '../../../model/config/schema.ts';
import type { Delivery } from '../../../model/config/shim.ts';
import type { LockPattern } from '../../../model/enrolment/lock-patterns.ts';
import type { Target } from '../../../model/enrolment/target.ts';
import type { Metadata, Pod, StringMap } from '../../../model/kubernetes.ts';
import { formatLock } from '../../../model/locks/lock.ts';
import {
  ACTS_OUTSIDE_API_ANNOTATION,
  CLEAR_ANNOTATION,
  CONTAINER_ANNOTATION,
  ELECTION_LABEL,
  LOCKS_ANNOTATION,
  ON_CRASH_ANNOTATION,
  WAIT_ANNOTATION,
} from '../../../model/names.ts';
import type { Finding } from '../../../model/reasons/index.ts';

/** What an install covers. Where there is none, or it cannot be read, the chart's defaults stand in. */
export interface Setup {
  state: 'installed' | 'absent' | 'unknown';
  namespace?: string;
  /** Its Helm release, if Helm made it. */
  release?: string;
  /** Empty means all. */
  namespaces: string[];
  /** The watched namespaces that exist. They are listed only if there are targets, and if the user may list them. */
  existingNamespaces?: string[];
  configMapLocks: string[];
  endpointsLocks: string[];
  targets: Target[];
  /** The same targets, as the chart's values have them. */
  targetValues: object[];
  wake: WakeRule[];
  /** Whether there is a webhook, which every hook needs. */
  preStop: boolean;
  /** The namespaces in which it is not called. */
  withoutWebhook: string[];
  hasFence: boolean;
  replacePods: boolean;
  shimDelivery: Delivery | 'auto';
  controllerDown: boolean;
  fenceMissing: boolean;
  gateMissing: boolean;
}

export const DEFAULTS: Omit<Setup, 'state'> = {
  namespaces: [],
  configMapLocks: [],
  endpointsLocks: [],
  targets: [],
  targetValues: [],
  wake: [],
  preStop: true,
  withoutWebhook: [],
  hasFence: true,
  replacePods: true,
  shimDelivery: 'auto',
  controllerDown: false,
  fenceMissing: false,
  gateMissing: false,
};

/** The labels and annotations to put on a pod template. */
export interface Labelling {
  labels: StringMap;
  annotations: StringMap;
}

/** Keeps only the labels and annotations of lease-handoff. */
export function labellingOf({ metadata }: { metadata?: Metadata }): Labelling {
  const ours = (map: StringMap = {}): StringMap =>
    Object.fromEntries(Object.entries(map).filter(([key]) => isMeantForUs(key)));
  return { labels: ours(metadata?.labels), annotations: ours(metadata?.annotations) };
}

export const NO_KUBE_SYSTEM = 'the install has webhook.kubeSystem off';

/** Why a pod of this namespace gets no hook, whatever its spec is. */
export function whyNotServed({ metadata }: Pod, setup: Setup): Finding | undefined {
  if (!setup.preStop) return { reason: 'not-pre-stop' };
  if (setup.withoutWebhook.includes(metadata.namespace))
    return { reason: 'not-injected', detail: NO_KUBE_SYSTEM };
  return metadata.namespace === setup.namespace ? { reason: 'own-namespace' } : undefined;
}

/** The pod as if it had its target's settings itself, and then these changes. */
export function asLabelled(pod: Pod, { targets }: Setup, changes?: Labelling): Pod {
  const target = targetOf(pod, targets);
  const { namespace } = pod.metadata;
  const { mode, locks, container, onCrash, clear } = target?.settings ?? {};
  const given = target && {
    [LOCKS_ANNOTATION]: locks && locksText(locks, namespace),
    [CONTAINER_ANNOTATION]: container,
    [ON_CRASH_ANNOTATION]: onCrash,
    [CLEAR_ANNOTATION]: clear,
    [ACTS_OUTSIDE_API_ANNOTATION]: saidToActOutside(pod, target.settings)?.toString(),
    [WAIT_ANNOTATION]: target.wait === undefined ? undefined : `${target.wait}s`,
  };
  const labels = { ...pod.metadata.labels, ...(mode && { [ELECTION_LABEL]: mode }), ...changes?.labels };
  const all: Partial<StringMap> = { ...pod.metadata.annotations, ...given, ...changes?.annotations };
  const annotations = Object.fromEntries(
    Object.entries(all).filter((entry): entry is [string, string] => entry[1] !== undefined),
  );
  return { ...pod, metadata: { ...pod.metadata, labels, annotations } };
}

export function locksText(locks: LockPattern[], ownNamespace: string): string {
  return locks
    .map(({ kind, namespace = ownNamespace, name, container }) => {
      return formatLock({ kind, namespace, name }) + (container ? `@${container}` : '');
    })
    .join(',');
}
