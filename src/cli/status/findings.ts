/** What there is to know about each workload, lock and target, beyond the table. */
import { stringify } from 'yaml';
import { groupBy } from '../../objects/group-by.ts';
import { type Workload, workloadKey } from './rules/workloads.ts';
import { some } from '../text.ts';
import { titleOf } from './commands.ts';
import type { Explained, StatusDocument } from './document.ts';
import { code, heading, type Say, sentence } from './lines.ts';
import { lockName } from './table.ts';

/** The table says enough about these, or the summary does. */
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

type Lists = 'locks' | 'suggestions' | 'history' | 'warnings' | 'stuckPods';
type Facts = Pick<StatusDocument, Lists>;

/** Workloads of which the same is true share a section. */
export function workloadSections(document: StatusDocument, say: Say): string[][] {
  const { stuckPods, warnings, locks, history } = document;
  const all = [...stuckPods, ...warnings, ...locks, ...history];
  const workloads = new Map(
    all.flatMap(({ workload }) => (workload ? [[workloadKey(workload), workload]] : [])),
  );
  const factsOf = indexed(document);
  const said = [...workloads].map(([key, workload]) => ({ workload, lines: linesOf(factsOf(key), say) }));
  return [...groupBy(said, ({ lines }) => (lines.length > 0 ? [lines.join('\n')] : [])).values()].map(
    (same) => [
      heading(
        some(
          same.map(({ workload }) => titleOf(workload)),
          10,
        ),
      ),
      ...same[0].lines,
    ],
  );
}

function indexed(document: StatusDocument): (key: string) => Facts {
  const index = <T extends { workload: Workload | null }>(items: T[]): ((key: string) => T[]) => {
    const groups = groupBy(items, ({ workload }) => (workload ? [workloadKey(workload)] : []));
    return (key) => groups.get(key) ?? [];
  };
  const locks = index(document.locks);
  const suggestions = index(document.suggestions);
  const history = index(document.history);
  const warnings = index(document.warnings);
  const stuckPods = index(document.stuckPods);
  return (key) => ({
    locks: locks(key),
    suggestions: suggestions(key),
    history: history(key),
    warnings: warnings(key),
    stuckPods: stuckPods(key),
  });
}

function linesOf(facts: Facts, say: Say): string[] {
  const { locks, suggestions, history, warnings } = facts;
  const reasons = locks
    .flatMap((row) => row.reasons)
    .filter((reason) => !SELF_EVIDENT.includes(reason.code) && isNew(reason, warnings));
  const said = [...warnings, ...reasons];
  const sentences = [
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
    ...say(`${names} cannot start, since the shim's image ${first.image} cannot be pulled (${cause}).`),
    ...say(
      "→ Mend the install's image or pull secrets, which `lease-handoff check` tests. To start it now, recreate the pod: the webhook adds no hook while the image fails. If the hook came from `lease-handoff inject`, apply the original manifest instead.",
    ),
    ...stuckPods.slice(0, 3).flatMap(({ command }) => (command ? [code(command)] : [])),
  ];
}

/** Locks with no workload, by what there is to say about them. */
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
