/** `status` for people: the table, then what to do, workload by workload. */
import { styleText } from 'node:util';
import { stringify } from 'yaml';
import { groupBy } from '../../core/group-by.ts';
import { PRODUCT } from '../../core/names.ts';
import { type Workload, workloadKey } from '../../core/status/report.ts';
import type { Timing } from '../../core/status/pace.ts';
import { count, paragraph, printable, some } from '../text.ts';
import { type Change, type Explained, nameOf, type StatusDocument } from './document.ts';
import { lockName, renderTable } from './table.ts';

type Suggestion = StatusDocument['suggestions'][number];
type WaitSuggestion = StatusDocument['waitSuggestions'][number];

/** The table says enough about these, or the summary does. */
const SELF_EVIDENT = ['not-labelled', 'disabled', 'not-installed', 'lock-free', 'lock-expired'];

export function renderStatus(document: StatusDocument, width: number): string {
  const sections = [
    document.locks.length > 0 ? renderTable(document) : [],
    ...workloadSections(document, width),
    ...unmatchedSections(document, width),
    [...summary(document), ...document.notes].flatMap((text) => paragraph('', text, width)),
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

function workloadSections(document: StatusDocument, width: number): string[][] {
  const keyOf = ({ workload }: { workload: Workload | null }): string[] =>
    workload ? [workloadKey(workload)] : [];
  const locks = groupBy(document.locks, keyOf);
  const suggestions = groupBy(document.suggestions, keyOf);
  const waits = groupBy(document.waitSuggestions, keyOf);
  const missed = groupBy(document.missedInjection, keyOf);
  const say = (text: string): string[] => paragraph('  ', text, width);

  return [...new Set([...locks.keys(), ...missed.keys()])].flatMap((key) => {
    const [rows = [], [suggestion] = [], pods = []] = [locks.get(key), suggestions.get(key), missed.get(key)];
    const reasons = rows.flatMap((row) => row.reasons).filter(({ code }) => !SELF_EVIDENT.includes(code));
    const lines = [...new Set(reasons.map(sentence))].flatMap(say);
    lines.push(...waitSentences(rows, reasons).flatMap(say));
    if (rows.some(({ pod }) => pod?.guessed)) {
      lines.push(
        ...say('The holder string does not prove that it is this pod. Confirm that in its log first.'),
      );
    }
    if (suggestion) lines.push(...renderSuggestion(suggestion, reasons, say));
    lines.push(...(waits.get(key) ?? []).flatMap((wait) => renderWait(wait, suggestion !== undefined, say)));
    const [first] = pods;
    if (first) {
      lines.push(
        ...say(`${count(pods.length, 'pod')} missed injection: ${some(pods.map(({ name }) => name))}.`),
      );
      lines.push(...say('→ Once `lease-handoff check` passes, recreate the pods to get the hook.'));
      if (first.command) lines.push(code(first.command));
    }
    const workload = rows[0]?.workload ?? first?.workload;
    if (!workload || lines.length === 0) return [];
    return [[styleText('bold', printable(`${nameOf(workload)} in ${workload.namespace}`)), ...lines]];
  });
}

function renderSuggestion(
  suggestion: Suggestion,
  said: Explained[],
  say: (text: string) => string[],
): string[] {
  const { mode, because, labels, target } = suggestion;
  if (target) {
    const yaml = stringify([target], { lineWidth: 0 }).trimEnd().split('\n');
    return [
      ...say("→ Put this in the install's targets, in place of any entry for these pods:"),
      ...yaml.map(code),
    ];
  }
  const fresh = because.filter(({ code }) => !said.some((reason) => reason.code === code));
  const why = fresh.flatMap((reason) => say(`Against pre-stop: ${sentence(reason)}`));
  const what = Object.keys(labels).length > 0 ? `Label it ${mode}` : 'Name its locks';
  return [...why, ...renderChange(what, suggestion, say)];
}

function waitSentences(rows: StatusDocument['locks'], said: Explained[]): string[] {
  const sentences = rows.flatMap(({ pod, wait }) => {
    if (wait?.state === 'waiting')
      return `${pod?.name ?? 'The pod'} is being deleted, and leads on until a successor asks. Its Lease shows no holder meanwhile.`;
    return (wait?.reasons ?? [])
      .filter(({ code }) => !said.some((reason) => reason.code === code))
      .map((reason) => `No wait: ${sentence(reason)}`);
  });
  return [...new Set(sentences)];
}

function renderWait(wait: WaitSuggestion, isSecond: boolean, say: (text: string) => string[]): string[] {
  const { seconds, presentSeconds, retryPeriod, startup } = wait;
  const shown = (timing: Timing): string => `${timing.seconds} s${timing.estimated ? ', estimated' : ''}`;
  const grounds = `(start-up ${shown(startup)}; retry period ${shown(retryPeriod)})`;
  const what =
    presentSeconds === null
      ? `${isSecond ? 'Or do that and let' : 'Let'} it lead until its successor asks, for up to ${seconds} s`
      : `${isSecond ? 'Or do that and raise' : 'Raise'} its wait from ${presentSeconds} s to ${seconds} s, since a successor may ask later`;
  return renderChange(`${what} ${grounds}`, wait, say);
}

function renderChange(
  what: string,
  { labels, annotations, command }: Change & { command: string | null },
  say: (text: string) => string[],
): string[] {
  if (command) return [...say(`→ ${what}:`), code(command)];
  const metadata = Object.entries({ labels, annotations }).flatMap(([field, map]) =>
    Object.keys(map).length > 0
      ? stringify({ [field]: map }, { lineWidth: 0 })
          .trimEnd()
          .split('\n')
      : [],
  );
  return [...say(`→ ${what}, in the pod template that it is made from:`), ...metadata.map(code)];
}

/** Locks with no pod, by what there is to say about them. */
function unmatchedSections({ locks, namespace }: StatusDocument, width: number): string[][] {
  const bySentence = groupBy(locks, ({ pod, reasons }) =>
    pod ? [] : reasons.filter(({ code }) => !SELF_EVIDENT.includes(code)).map(sentence),
  );
  return [...bySentence].map(([text, rows]) => [
    styleText('bold', printable(some(rows.map((row) => lockName(row, namespace))))),
    ...paragraph('  ', text, width),
  ]);
}

function summary({ locks, namespace, install, suggestions, waitSuggestions }: StatusDocument): string[] {
  const held = locks.filter(({ pod }) => pod);
  const covered = held.filter((lock) => lock.covered).length;
  const none =
    namespace === null ? 'No locks found.' : `No locks found for ${namespace}. Try -A, for all namespaces.`;
  return [
    locks.length > 0 ? `Covered: ${covered} of ${count(held.length, 'lock')} held by pods.` : none,
    install.state === 'absent' &&
      `${PRODUCT} is not installed. \`${PRODUCT} check --pre\` tests the cluster for it.`,
    held.length > 0 &&
      "HANDOVER runs from the start of the holder's shutdown until a standby has the lock, with its poll, unless the app frees the lock itself.",
    held.some(({ gapSeconds }) => gapSeconds) &&
      'A pod that waits works on until its successor asks, so only the gap counts: from its fence or exit until the successor has the lock.',
    held.some(({ retryPeriod }) => retryPeriod?.estimated) &&
      '~ marks an estimate: no renewal was seen. --look 60 watches for longer.',
    waitSuggestions.length > 0 &&
      'wait lengthens a shutdown, and so a rollout or a drain: until the successor asks, and by all of it if none does.',
    suggestions.some(({ mode }) => mode === 'pre-stop') &&
      'pre-stop suits a leader that acts only through the Kubernetes API and need not write while it shuts down. For any other, use after-exit.',
    [...suggestions, ...waitSuggestions].some(
      ({ command, workload }) => command && workload.kind !== 'Pod',
    ) &&
      "A patch restarts the workload. Make the same change in its chart or manifest; if an operator owns it, use the install's targets.",
  ].filter((line) => line !== false);
}

const sentence = ({ code, message }: Explained): string => `${message} [${code}]`;

/** Never wrapped, so that it can be pasted. */
const code = (line: string): string => `    ${styleText('cyan', printable(line))}`;
