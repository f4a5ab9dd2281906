/** What to change, the safest first. */
import { groupBy } from '../../../model/group-by.ts';
import { LOCKS_ANNOTATION, WAIT_ANNOTATION } from '../../../model/names.ts';
import { paragraph, some } from '../../text.ts';
import { workloadKey } from '../rules/workloads.ts';
import { titleOf } from '../commands.ts';
import type { Report } from '../report.ts';
import { code, comment, CONTAINER_CONDITION, heading, WAIT_COST } from './wording.ts';

type Item = Omit<Report['preStopSuggestions'][number], 'slowDrainSeconds'> & { grounds?: string };

/** Nobody pastes more commands than this, and `-o values` has them all. */
const MOST_ITEMS = 10;

const ROLLOUT = 'A patch rolls the workload out. Make the same change in its chart or manifest.';

const PRE_STOP_CONDITION =
  'Use it only if the leader acts through the Kubernetes API alone and need not write while it stops, which status cannot see. It drains beside its successor, and its API writes get 403.';

export function stepSections(report: Report, width: number): string[][] {
  const { suggestions, waitSuggestions, preStopSuggestions, missedInjection, wakeSuggestions } = report;
  const step = <T>(
    title: string,
    terms: (string | false)[],
    items: T[],
    linesOf: (item: T) => string[],
  ): string[] => {
    const say = (text: string | false): string[] => (text ? paragraph('  ', text, width) : []);
    const rest = items.length - MOST_ITEMS;
    const lines = items.slice(0, MOST_ITEMS).flatMap(linesOf);
    const more = say(rest > 0 && `And ${rest} more, which -o json lists.`);
    return lines.length > 0
      ? [...heading(`→ ${title}`, width), ...terms.flatMap(say), ...lines, ...more]
      : [];
  };
  const longer = new Map(waitSuggestions.map((wait) => [workloadKey(wait.workload), waitGrounds(wait)]));
  const waits = suggestions.some(
    ({ mode, annotations, target }) => mode === 'enabled' || (annotations[WAIT_ANNOTATION] ?? target?.wait),
  );
  const namesLocks = suggestions.some(
    ({ annotations, target }) => annotations[LOCKS_ANNOTATION] ?? target?.locks,
  );
  return [
    step(
      'Recreate the pods that lack their hook, once `lease-handoff check` passes',
      [],
      [...groupBy(missedInjection, ({ workload }) => [workloadKey(workload)]).values()],
      (pods) =>
        pods[0].command
          ? code(pods[0].command, width)
          : comment(`${titleOf(pods[0].workload)}: ${some(pods.map(({ name }) => name))}`, width),
    ),
    step(
      'Cover these workloads',
      [
        waits && WAIT_COST,
        namesLocks && CONTAINER_CONDITION,
        suggestions.some((each) => each.command) && ROLLOUT,
      ],
      suggestions,
      (each) => itemLines({ ...each, grounds: longer.get(workloadKey(each.workload)) }, width),
    ),
    step(
      `${suggestions.every(({ target }) => target) ? 'Put' : 'Or put'} that advice in the install's targets, which need no label`,
      [],
      report.targetSuggestions.slice(0, 1),
      () => code(report.valuesCommand, width),
    ),
    step(
      'Optional: pre-stop hands over before a slow drain',
      [PRE_STOP_CONDITION],
      preStopSuggestions,
      (each) => itemLines({ ...each, grounds: `it drains for ${each.slowDrainSeconds} s, measured` }, width),
    ),
    step(
      "Add this rule to the install's value wake",
      [
        "medik8s's node-maintenance-operator does not watch the Lease that it waits for. The rule wakes it when that is freed.",
      ],
      wakeSuggestions,
      (rule) =>
        Object.entries(rule).flatMap(([key, value], i) =>
          code(`${i === 0 ? '-' : ' '} ${key}: ${value}`, Infinity),
        ),
    ),
  ];
}

function waitGrounds({ presentSeconds, retryPeriod, startup }: Report['waitSuggestions'][number]): string {
  const seen = Object.entries({ 'start-up': startup, 'retry period': retryPeriod }).flatMap(
    ([name, timing]) => (timing.estimated ? [] : `its ${name} of ${timing.seconds} s`),
  );
  return `a wait of ${presentSeconds} s is too short for ${seen.join(' and ')}`;
}

function itemLines(
  { workload, labels, annotations, command, target, grounds }: Item,
  width: number,
): string[] {
  const title = `${titleOf(workload)}${grounds ? ` (${grounds})` : ''}`;
  if (command) return [...(grounds ? comment(title, width) : []), ...code(command, width)];
  const settings = target
    ? { static: target.static, election: target.election, wait: target.wait, locks: target.locks }
    : { ...labels, ...annotations };
  const fields = Object.entries(settings).flatMap(([key, value]) => (value ? `${key}: ${value}` : []));
  return comment(
    `${title}: give ${target ? 'it a target with' : 'its pod template'} ${fields.join(', ')}`,
    width,
  );
}
