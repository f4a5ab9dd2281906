/** Turns advice into an entry of the install's `targets`, with a selector that still matches after a rollout. */
import { targetOf } from '../../../model/enrolment/enrol.ts';
import { formatSelector, requiresLabel, selects } from '../../../model/enrolment/selector.ts';
import { type Clear, type Mode, readSettings, type Settings } from '../../../model/enrolment/settings.ts';
import { namedNamespace, type Target } from '../../../model/enrolment/target.ts';
import { defaultWait } from '../../../model/enrolment/wait.ts';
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

/** Gives the pods of a namespace that a selector matches. */
export type PodSearch = (namespace: string, selector: LabelSelector) => Pod[];

/** It looks only at the pods with the selector's rarest label, since each workload of a namespace asks. */
export function podSearch(pods: Pod[]): PodSearch {
  const keysOf = (namespace: string, labels: StringMap = {}): string[] => [
    namespace,
    ...Object.entries(labels).map(([key, value]) => `${namespace} ${key}=${value}`),
  ];
  const index = groupBy(pods, ({ metadata }) => keysOf(metadata.namespace, metadata.labels));
  return (namespace, selector) =>
    keysOf(namespace, selector.matchLabels)
      .map((key): Pod[] => index.get(key) ?? [])
      .reduce((a, b) => (b.length < a.length ? b : a))
      .filter(({ metadata }) => selects(selector, metadata.labels));
}

/** The entry keeps all that `changes` leave alone. */
export function adviseTarget(
  subject: Subject,
  changes: Labelling,
  search: PodSearch,
  setup: Setup,
): Result<TargetAdvice> {
  const [{ pod }] = subject.rows;
  const { namespace } = pod.metadata;
  if (hasLabel(pod) && !isMirror(pod)) return refused('label-wins');

  const members = new Set(subject.members);
  const othersIn = (selector: LabelSelector): Pod[] =>
    search(namespace, selector).filter(
      (other) => !members.has(other) && !hasLabel(other) && !isMirror(other),
    );
  // A target that enrols other workloads too, now or later, must not change for the sake of one.
  const isOwn = (target: Target): boolean =>
    namedNamespace(target) !== undefined &&
    requiresLabel(target.selector) &&
    othersIn(target.selector).every((other) => targetOf(other, setup.targets) !== target);
  const present = targetOf(pod, setup.targets);
  const own = present && (isMirror(pod) || isOwn(present)) ? present : undefined;
  const selector = own ? found(own.selector) : selectorFor(subject, othersIn);
  if (selector.type === 'refused') return selector;
  const labelled = asLabelled(pod, setup, changes);
  const settings = readSettings(labelled.metadata);
  if (settings.type === 'refused') return settings;
  const where = { name: own?.name, namespace, selector: selector.value };
  return found({
    target: { ...where, ...entrySettings(subject, labelled, settings.value) },
    installed: present ? { index: setup.targets.indexOf(present), replaced: own !== undefined } : null,
  });
}

function hasLabel({ metadata }: Pod): boolean {
  return metadata.labels?.[ELECTION_LABEL] !== undefined;
}

function entrySettings(
  { rows }: Subject,
  pod: Pod,
  settings: Settings,
): Omit<TargetEntry, 'namespace' | 'selector'> {
  const { mode, container, onCrash, clear, actsOutsideApi } = settings;
  const isStatic = isMirror(pod);
  const wait = isStatic ? undefined : readWait(pod.metadata);
  const locks = settings.locks ?? (isStatic ? rows.flatMap(({ election }) => election) : undefined);
  return {
    election: mode,
    wait: wait?.type === 'found' && wait.value !== defaultWait(mode) ? `${wait.value}s` : undefined,
    static: isStatic,
    locks: locks && locksText(locks, pod.metadata.namespace),
    container,
    onCrash: pod.metadata.annotations?.[ON_CRASH_ANNOTATION] === undefined ? undefined : onCrash,
    clear,
    ...(actsOutsideApi !== undefined && { actsOutsideApi }),
  };
}

interface Listed<Advice> {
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

/** A workload's own selector often matches its webhook's pods too, and is then narrowed. */
function selectorFor(
  { rows: [{ pod }], members, definition }: Subject,
  othersIn: (selector: LabelSelector) => Pod[],
): Result<LabelSelector> {
  const { labels = {} } = pod.metadata;
  // The copies of a static pod on other nodes count as other workloads, but the same target should select them.
  if (isMirror(pod)) return found({ matchLabels: stableLabels(labels, []) });

  const own = stableLabels(definition?.template.labels ?? labels, members);
  let selector = definition?.selector ?? { matchLabels: own };
  if (!requiresLabel(selector)) return refused('no-selector');
  for (const { metadata } of othersIn(selector)) {
    if (!selects(selector, metadata.labels)) continue;
    const narrower = excluding(selector, own, metadata.labels ?? {}, members);
    if (!narrower) return refused('no-selector', `${metadata.name} has them too`);
    selector = narrower;
  }
  return found(selector);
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
