/**
 * The default output: the tables, then the findings about each workload, lock and target, then the steps to take.
 */
import { stringify } from 'yaml';
import { groupBy } from '../../../model/group-by.ts';
import { PRODUCT } from '../../../model/names.ts';
import { count, paragraph, some } from '../../text.ts';
import { type Workload, workloadKey } from '../rules/workloads.ts';
import { type Explained, type StatusDocument, titleOf } from './document.ts';
import { stepSections } from './steps.ts';
import { duration, lockName, renderHistory, renderTable } from './tables.ts';
import { code, heading, type Say, sentence } from './wording.ts';

export function renderStatus(document: StatusDocument, width: number): string {
  const say = (text: string): string[] => paragraph('  ', text, width);
  const sections = [
    document.locks.length > 0 ? renderTable(document) : [],
    document.history.length > 0 ? renderHistory(document) : [],
    ...workloadSections(document, say),
    ...unmatchedSections(document, say),
    idleTargetSection(document, say),
    ...stepSections(document, say),
    [...totals(document), ...legend(document), ...document.notes].flatMap((text) =>
      paragraph('', text, width),
    ),
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

function totals({ locks, namespace, install, history, stuckPods }: StatusDocument): string[] {
  const held = locks.filter(({ pod }) => pod).length;
  const gone = locks.filter(({ reasons }) => reasons[0]?.code === 'holder-gone').length;
  const covered = `Covered: ${locks.filter((lock) => lock.covered).length} of ${count(held + gone, 'lock')} held by pods.`;
  const none =
    namespace === null ? 'No locks found.' : `No locks found for ${namespace}. Try -A, for all namespaces.`;
  const sum = (field: 'handovers' | 'savedSeconds'): number =>
    history.reduce((n, each) => n + each[field], 0);
  return [
    locks.length > 0 ? covered + (gone > 0 ? ` The pod is gone for ${gone} of them.` : '') : none,
    history.length > 0 &&
      `In all: ${count(sum('handovers'), 'handover')}, and ~${duration(sum('savedSeconds'))} saved.`,
    stuckPods.length > 0 &&
      `${count(stuckPods.length, 'pod')} cannot start without the shim's image: see above.`,
    install.state === 'absent' &&
      `${PRODUCT} is not installed. \`${PRODUCT} check --pre\` tests the cluster for it.`,
  ].filter((line) => line !== false);
}

function legend({ locks, history }: StatusDocument): string[] {
  const held = locks.filter(({ pod }) => pod);
  const estimated = held.filter(({ measuredGapSeconds }) => !measuredGapSeconds);
  return [
    estimated.length > 0 &&
      "~ marks an estimate. It runs from the start of the holder's shutdown until a successor has the lock, and is too long for an app that frees its lock itself. Every mode measures real stops, observe too.",
    held.some(({ gapSeconds, measuredGapSeconds }) => gapSeconds ?? measuredGapSeconds) &&
      'A gap is the time without a leader: from the release, the fence or the exit until a successor has the lock. Without ~ it was measured.',
    history.some(({ freedBy }) => freedBy.includes('app')) &&
      'Where the app frees its own lock, only the time for which it led on with wait counts as saved.',
    estimated.some(({ retryPeriod }) => retryPeriod?.estimated) &&
      'Some retry periods are guesses, since no renewal was seen. --look 60 watches for longer.',
  ].filter((line) => line !== false);
}

/** These reasons get no sentence of their own, because the table or the summary already shows them. */
const SELF_EVIDENT = [
  'not-labelled',
  'disabled',
  'observe-only',
  'not-installed',
  'lock-free',
  'lock-expired',
];

const REMEDIES: Record<string, string> = {
  Deployment:
    'maxUnavailable: 100% ends that, and so does Recreate. Old pods then stop before a new one is Ready, so a bad release leaves no leader.',
  DaemonSet:
    'maxUnavailable: 100% ends that. The old pods of all nodes then stop at once, so a bad release leaves no leader.',
  StatefulSet: 'OnDelete ends that. You then delete its pods yourself, the leader last.',
};

type Facts = Pick<
  StatusDocument,
  'locks' | 'suggestions' | 'history' | 'warnings' | 'stuckPods' | 'steppedDown'
>;

/** Workloads with identical findings share one section. */
export function workloadSections(document: StatusDocument, say: Say): string[][] {
  const { stuckPods, steppedDown, warnings, locks, history } = document;
  const all = [...stuckPods, ...steppedDown, ...warnings, ...locks, ...history];
  const workloads = new Map(
    all.flatMap(({ workload }) => (workload ? [[workloadKey(workload), workload]] : [])),
  );
  const factsOf = factsByWorkload(document);
  const said = [...workloads].map(([key, workload]) => ({ workload, lines: linesOf(factsOf(key), say) }));
  const alike = groupBy(said, ({ lines }) => (lines.length > 0 ? [lines.join('\n')] : []));
  return [...alike.values()].map((same) => {
    const titles = same.map(({ workload }) => titleOf(workload));
    return [heading(some(titles, 10)), ...same[0].lines];
  });
}

function factsByWorkload(document: StatusDocument): (key: string) => Facts {
  const index = <T extends { workload: Workload | null }>(items: T[]): Map<string, T[]> =>
    groupBy(items, ({ workload }) => (workload ? [workloadKey(workload)] : []));
  const [locks, history] = [index(document.locks), index(document.history)];
  const [warnings, steppedDown] = [index(document.warnings), index(document.steppedDown)];
  const [suggestions, stuckPods] = [index(document.suggestions), index(document.stuckPods)];
  return (key) => ({
    locks: locks.get(key) ?? [],
    suggestions: suggestions.get(key) ?? [],
    history: history.get(key) ?? [],
    warnings: warnings.get(key) ?? [],
    stuckPods: stuckPods.get(key) ?? [],
    steppedDown: steppedDown.get(key) ?? [],
  });
}

function linesOf(facts: Facts, say: Say): string[] {
  const { locks, suggestions, history, warnings } = facts;
  const reasons = locks
    .flatMap((row) => row.reasons)
    .filter((reason) => !SELF_EVIDENT.includes(reason.code) && isNew(reason, warnings));
  const said = [...warnings, ...reasons];
  const sentences = [
    ...facts.steppedDown.map(({ message }) => message),
    ...reasons.map(sentence),
    ...waitSentences(locks, [...said, ...locks.flatMap((row) => (row.mode ? row.reasons : []))]),
    locks.some(({ pod }) => pod?.guessed) &&
      'The holder string does not prove that it is this pod. Confirm that in its log first.',
    history[0]?.needsUsOnlyForCrashes &&
      'It needs lease-handoff only for crashes: at each measured stop it freed its lock by itself, and a successor led within seconds.',
    ...suggestions.flatMap(({ slowDrainSeconds, because }) =>
      (slowDrainSeconds === null ? [] : because)
        .filter((reason) => isNew(reason, said))
        .map((reason) => `Its drain is slow, but pre-stop is not advised: ${sentence(reason)}`),
    ),
  ];
  return [
    ...stuckLines(facts, say),
    ...warnings.flatMap((warning) => warningLines(warning, say)),
    ...[...new Set(sentences)].flatMap((text) => (text ? say(text) : [])),
    ...suggestions.flatMap(({ target }) => (target?.static ? staticLines(target, say) : [])),
  ];
}

function isNew({ code }: Explained, said: Explained[]): boolean {
  return !said.some((reason) => reason.code === code);
}

function waitSentences(rows: StatusDocument['locks'], said: Explained[]): string[] {
  return rows.flatMap(({ pod, wait }) => {
    if (wait?.state === 'waiting')
      return `${pod?.name ?? 'The pod'} is being deleted, and leads on until a successor asks. Its Lease shows no holder meanwhile.`;
    return (wait?.reasons ?? [])
      .filter((r) => isNew(r, said))
      .map((reason) => `No wait: ${sentence(reason)}`);
  });
}

function warningLines(warning: StatusDocument['warnings'][number], say: Say): string[] {
  const { workload, command } = warning;
  const remedy = command
    ? [...say(`→ ${REMEDIES[workload.kind] ?? ''} Do this before any other patch:`), code(command)]
    : [];
  return [...say(sentence(warning)), ...remedy];
}

function staticLines(target: object, say: Say): string[] {
  return [
    ...say("→ Put this in the install's targets, in place of any entry for these pods. It changes no pod:"),
    ...stringify([target], { lineWidth: 0 }).trimEnd().split('\n').map(code),
  ];
}

function stuckLines({ stuckPods }: Facts, say: Say): string[] {
  const [first] = stuckPods;
  if (!first) return [];
  const names = some(stuckPods.map(({ name }) => name));
  const cause = [first.reason, first.message].filter(Boolean).join(': ');
  return [
    ...say(
      `${names} cannot start, since the shim's image ${first.image} cannot be pulled, mounted or run (${cause}).`,
    ),
    ...say(
      "→ Mend the install's image or pull secrets, which `lease-handoff check` tests. To start it now, recreate the pod: the webhook gives its replacement less of the hook, or none. If the hook came from `lease-handoff inject`, apply the original manifest instead.",
    ),
    ...stuckPods.slice(0, 3).flatMap(({ command }) => (command ? [code(command)] : [])),
  ];
}

/** Makes one section for each finding about locks whose workload is not known. */
export function unmatchedSections({ locks, namespace }: StatusDocument, say: Say): string[][] {
  const bySentence = groupBy(locks, ({ workload, reasons }) =>
    workload ? [] : reasons.filter(({ code }) => !SELF_EVIDENT.includes(code)).map(sentence),
  );
  return [...bySentence].map(([text, rows]) => [
    heading(some(rows.map((row) => lockName(row, namespace)))),
    ...say(text),
  ]);
}

export function idleTargetSection({ idleTargets }: StatusDocument, say: Say): string[] {
  return idleTargets.length > 0
    ? [heading("The install's targets"), ...idleTargets.map(sentence).flatMap(say)]
    : [];
}
