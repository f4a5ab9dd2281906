/** Turns advice into an entry of the install's `targets`, with a selector that still matches after a rollout. */
import { targetOf } from '../../../model/enrolment/enrol.ts';
import { formatSelector, requiresLabel, selects } from '../../../model/enrolment/selector.ts';
import { type Clear, type Mode, readSettings, type Settings } from '../../../model/enrolment/settings.ts';
import { namedNamespace, type Target } from '../../../model/enrolment/target.ts';
import { readWait } from '../../../inject/rules/wait.ts';
import { groupBy } from '../../../model/group-by.ts';
import type { LabelSelector, Pod, StringMap } from '../../../model/kubernetes.ts';
import { ELECTION_LABEL, GROUP, ON_CRASH_ANNOTATION } from '../../../model/names.ts';
import { isMirror } from '../../../model/pods.ts';
import { found, refused, type Result } from '../../../model/reasons/index.ts';
import { asLabelled, locksText, type Labelling, type Setup } from './settings.ts';
import type { Subject } from './workloads.ts';

/** A target, written as in the chart's values. */
export interface TargetEntry {
  name?: string;
  namespace: string;
  selector: LabelSelector;
  election: Mode;
  wait?: string;
  static: boolean;
  locks?: string;
  container?: string;
  onCrash?: Settings['onCrash'];
  clear?: Clear;
  actsOutsideApi?: boolean;
}

export interface TargetAdvice {
  target: TargetEntry;
  /** The index of the installed target that enrols the pods now. The entry replaces it, or else must precede it. */
  installed: { index: number; replaced: boolean } | null;
}

/** `others` are the pods of the other workloads in its namespace. The entry keeps all that `changes` leave alone. */
export function adviseTarget(
  subject: Subject,
  changes: Labelling,
  others: Pod[],
  setup: Setup,
): Result<TargetAdvice> {
  const { pod } = subject.held[0];
  const hasLabel = (each: Pod): boolean => each.metadata.labels?.[ELECTION_LABEL] !== undefined;
  if (hasLabel(pod) && !isMirror(pod)) return refused('label-wins');

  const present = targetOf(pod, setup.targets);
  const own = present && isOnlyFor(pod, present, others, setup) ? present : undefined;
  const unlabelled = others.filter((other) => !hasLabel(other));
  const selector = own ? found(own.selector) : soleSelector(subject, unlabelled);
  if (selector.type === 'refused') return selector;
  const labelled = asLabelled(pod, setup, changes);
  const settings = readSettings(labelled.metadata);
  if (settings.type === 'refused') return settings;
  const where = { name: own?.name, namespace: pod.metadata.namespace, selector: selector.value };
  return found({
    target: { ...where, ...entrySettings(subject, labelled, settings.value) },
    installed: present ? { index: setup.targets.indexOf(present), replaced: own !== undefined } : null,
  });
}

/** A target that enrols other workloads too, now or later, must not change for the sake of one. */
function isOnlyFor(pod: Pod, target: Target, others: Pod[], { targets }: Setup): boolean {
  if (isMirror(pod)) return true;
  const isNarrow = namedNamespace(target) !== undefined && requiresLabel(target.selector);
  return isNarrow && others.every((other) => targetOf(other, targets) !== target);
}

function soleSelector(subject: Subject, others: Pod[]): Result<LabelSelector> {
  const { selector, alsoSelected } = selectionFor(subject, others);
  if (alsoSelected[0]) return refused('no-selector', `${alsoSelected[0].metadata.name} has them too`);
  return requiresLabel(selector) || isMirror(subject.held[0].pod) ? found(selector) : refused('no-selector');
}

function entrySettings(
  { held }: Subject,
  pod: Pod,
  settings: Settings,
): Omit<TargetEntry, 'namespace' | 'selector'> {
  const { mode, container, onCrash, clear, actsOutsideApi } = settings;
  const isStatic = isMirror(pod);
  const wait = isStatic ? undefined : readWait(pod.metadata);
  const locks = settings.locks ?? (isStatic ? held.flatMap(({ election }) => election) : undefined);
  return {
    election: mode,
    wait: wait?.type === 'found' ? `${wait.value}s` : undefined,
    static: isStatic,
    locks: locks && locksText(locks, pod.metadata.namespace),
    container,
    onCrash: pod.metadata.annotations?.[ON_CRASH_ANNOTATION] === undefined ? undefined : onCrash,
    clear,
    ...(actsOutsideApi !== undefined && { actsOutsideApi }),
  };
}

export interface Listed<Advice> {
  target: object;
  /** Empty for an installed target that stays as it is. */
  advice: Advice[];
}

/** Helm replaces a list as a whole, so this has the installed targets too, in their order. The first match wins. */
export function mergeTargets<Advice extends TargetAdvice>(
  installed: object[],
  advised: Advice[],
): Listed<Advice>[] {
  const same = groupBy(advised, ({ target }) => [
    [target.namespace, target.static, formatSelector(target.selector)].join(' '),
  ]);
  // The static pods of one component lead on several nodes, and each is a workload of its own.
  const entries = [...same.values()].map((advice) => {
    const locks = [...new Set(advice.flatMap(({ target }) => target.locks?.split(',') ?? []))].join(',');
    return { target: { ...advice[0].target, locks: locks || undefined }, advice };
  });
  const at = (index: number | undefined): typeof entries =>
    entries.filter(({ advice }) => advice[0].installed?.index === index);
  const kept = installed.flatMap((target, index): Listed<Advice>[] => {
    const isReplaced = at(index).some(({ advice }) => advice[0].installed?.replaced);
    return isReplaced ? at(index) : [...at(index), { target, advice: [] }];
  });
  return [...kept, ...at(undefined)];
}

/** These labels change with each pod, revision, run or chart release, so a selector must not use them. */
const CHANGING_LABELS =
  /(^|[/.-])(hash|generation|revision|version|chart|pod-name|pod-index|controller-uid|job-name|job-completion-index)$|^topology\.kubernetes\.io\//;

export interface Selection {
  selector: LabelSelector;
  /** Pods of other workloads that no label tells apart from these. */
  alsoSelected: Pod[];
}

/** `others` are the namespace's other pods. A workload's selector often matches its webhook's pods too. */
export function selectionFor({ held, members, definition }: Subject, others: Pod[]): Selection {
  const { pod } = held[0];
  const { labels = {} } = pod.metadata;
  // The copies of a static pod on other nodes count as other workloads, but the same target should select them.
  if (isMirror(pod)) return { selector: { matchLabels: stableLabels(labels, []) }, alsoSelected: [] };

  const own = stableLabels(definition?.template.labels ?? labels, members);
  let selector = definition?.selector ?? { matchLabels: own };
  const alsoSelected: Pod[] = [];
  for (const other of others.filter((each) => !isMirror(each))) {
    const theirs = other.metadata.labels ?? {};
    if (!selects(selector, theirs)) continue;
    const narrower = excluding(selector, own, theirs, [pod, ...members]);
    if (narrower) selector = narrower;
    else alsoSelected.push(other);
  }
  return { selector, alsoSelected: alsoSelected.filter((each) => selects(selector, each.metadata.labels)) };
}

function excluding(
  selector: LabelSelector,
  own: StringMap,
  theirs: StringMap,
  members: Pod[],
): LabelSelector | undefined {
  const differing = Object.entries(own).find(([key, value]) => theirs[key] !== value);
  if (differing)
    return { ...selector, matchLabels: { ...selector.matchLabels, [differing[0]]: differing[1] } };
  const key = Object.keys(stableLabels(theirs, [])).find((each) =>
    members.every(({ metadata }) => metadata.labels?.[each] === undefined),
  );
  if (key === undefined) return undefined;
  const absent = { key, operator: 'DoesNotExist' } as const;
  return { ...selector, matchExpressions: [...(selector.matchExpressions ?? []), absent] };
}

/** Keeps the labels that do not change and that all the workload's pods have. Some apps label only their leader. */
function stableLabels(labels: StringMap, members: Pod[]): StringMap {
  return Object.fromEntries(
    Object.entries(labels).filter(
      ([key, value]) =>
        !CHANGING_LABELS.test(key) &&
        !key.startsWith(`${GROUP}/`) &&
        members.every(({ metadata }) => metadata.labels?.[key] === value),
    ),
  );
}
