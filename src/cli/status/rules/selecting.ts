/** A selector for the pods of one workload, which holds across its rollouts. */
import { selects } from '../../../enrolment/rules/selector.ts';
import { GROUP } from '../../../objects/names.ts';
import type { LabelSelector, Pod, StringMap } from '../../../objects/kubernetes.ts';
import { isMirror } from '../../../objects/pods.ts';
import type { Subject } from './workloads.ts';

/** Kubernetes sets these for each pod, revision or run, and charts for each release. */
const PASSING =
  /(^|[/.-])(hash|generation|revision|version|chart|pod-name|pod-index|controller-uid|job-name|job-completion-index)$|^topology\.kubernetes\.io\//;

export interface Selection {
  selector: LabelSelector;
  /** Pods of other workloads that no label tells apart from these. */
  strangers: Pod[];
}

/** `others` are the namespace's other pods. A workload's own selector often takes in those of its webhook too. */
export function selectionFor({ held, members, definition }: Subject, others: Pod[]): Selection {
  const { pod } = held[0];
  const { labels = {} } = pod.metadata;
  // A static pod's namesakes on other nodes are other workloads, and belong to the same target.
  if (isMirror(pod)) return { selector: { matchLabels: lasting(labels, []) }, strangers: [] };

  const own = lasting(definition?.template.labels ?? labels, members);
  let selector = definition?.selector ?? { matchLabels: own };
  const strangers: Pod[] = [];
  for (const other of others.filter((each) => !isMirror(each))) {
    const theirs = other.metadata.labels ?? {};
    if (!selects(selector, theirs)) continue;
    const narrower = without(selector, own, theirs, [pod, ...members]);
    if (narrower) selector = narrower;
    else strangers.push(other);
  }
  return { selector, strangers: strangers.filter((each) => selects(selector, each.metadata.labels)) };
}

function without(
  selector: LabelSelector,
  own: StringMap,
  theirs: StringMap,
  members: Pod[],
): LabelSelector | undefined {
  const differing = Object.entries(own).find(([key, value]) => theirs[key] !== value);
  if (differing)
    return { ...selector, matchLabels: { ...selector.matchLabels, [differing[0]]: differing[1] } };
  const key = Object.keys(lasting(theirs, [])).find((each) =>
    members.every(({ metadata }) => metadata.labels?.[each] === undefined),
  );
  if (key === undefined) return undefined;
  return {
    ...selector,
    matchExpressions: [...(selector.matchExpressions ?? []), { key, operator: 'DoesNotExist' }],
  };
}

/** Those that every member has: an app may label the one pod that leads. */
function lasting(labels: StringMap, members: Pod[]): StringMap {
  return Object.fromEntries(
    Object.entries(labels).filter(
      ([key, value]) =>
        !PASSING.test(key) &&
        !key.startsWith(`${GROUP}/`) &&
        members.every(({ metadata }) => metadata.labels?.[key] === value),
    ),
  );
}
