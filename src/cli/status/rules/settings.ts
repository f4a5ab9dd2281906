/** A pod's settings in one spelling, that of labels and annotations, also where they come from a target. */
import { settingsFor, targetOf } from '../../../enrolment/rules/enrol.ts';
import type { LockPattern } from '../../../enrolment/rules/lock-patterns.ts';
import type { Settings } from '../../../enrolment/rules/settings.ts';
import { formatLock } from '../../../objects/locks/lock.ts';
import {
  CLEAR_ANNOTATION,
  CONTAINER_ANNOTATION,
  ELECTION_LABEL,
  GROUP,
  LOCKS_ANNOTATION,
  ON_CRASH_ANNOTATION,
  WAIT_ANNOTATION,
} from '../../../objects/names.ts';
import type { Metadata, Pod, StringMap } from '../../../objects/kubernetes.ts';
import type { Setup } from './setup.ts';

/** For the pod template. */
export interface Marks {
  labels: StringMap;
  annotations: StringMap;
}

/** Only ours. */
export function marksOf({ metadata }: { metadata?: Metadata }): Marks {
  const ours = (map: StringMap = {}): StringMap =>
    Object.fromEntries(Object.entries(map).filter(([key]) => key.startsWith(`${GROUP}/`)));
  return { labels: ours(metadata?.labels), annotations: ours(metadata?.annotations) };
}

export function settingsOf(pod: Pod, { targets }: Setup): Settings | undefined {
  return settingsFor(pod, targets);
}

/** The pod as if it had its target's settings itself, and then these changes. */
export function asLabelled(pod: Pod, { targets }: Setup, changes?: Marks): Pod {
  const target = targetOf(pod, targets);
  const { namespace } = pod.metadata;
  const { mode, locks, container, onCrash, clear } = target?.settings ?? {};
  const given = target && {
    [LOCKS_ANNOTATION]: locks && locksText(locks, namespace),
    [CONTAINER_ANNOTATION]: container,
    [ON_CRASH_ANNOTATION]: onCrash,
    [CLEAR_ANNOTATION]: clear,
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
