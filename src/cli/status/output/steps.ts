/** What to change, the safest first. Workloads with the same advice share its conditions and costs. */
import { groupBy } from '../../../model/group-by.ts';
import { LOCKS_ANNOTATION } from '../../../model/names.ts';
import { some } from '../../text.ts';
import type { Timing } from '../rules/timings.ts';
import { workloadKey } from '../rules/workloads.ts';
import { titleOf } from '../commands.ts';
import type { Report } from '../report.ts';
import {
  code,
  CONTAINER_CONDITION,
  heading,
  hookCost,
  PRE_STOP_CONDITION,
  remark,
  type Say,
  WAIT_CONDITION,
  WAIT_COST,
} from './wording.ts';

type Item = Omit<Report['preStopSuggestions'][number], 'slowDrainSeconds'> & { grounds?: string };

interface Step {
  title: string;
  terms: string[];
  items: Item[];
}

/** Nobody pastes more commands than this, and `-o values` has them all. */
const MOST_ITEMS = 10;

const ROLLOUT =
  'A patch rolls the workload out, and holds from the next leader on. Make the same change in its chart or manifest.';

export function stepSections(report: Report, say: Say): string[][] {
  const sections = stepsOf(report)
    .filter(({ items }) => items.length > 0)
    .map(({ title, terms, items }) => {
      const rolls = items.some(({ command, workload }) => command && workload.kind !== 'Pod');
      const namesLocks = items.some(
        ({ annotations, target }) => annotations[LOCKS_ANNOTATION] ?? target?.locks,
      );
      return [
        heading(`→ ${title}`),
        ...[...terms, ...(namesLocks ? [CONTAINER_CONDITION] : []), ...(rolls ? [ROLLOUT] : [])].flatMap(say),
        ...capped(items, say, itemLines),
      ];
    });
  return [restartSection(report, say), ...sections, targetsSection(report, say)];
}

function stepsOf(report: Report): Step[] {
  const slow = (seconds: number | null): string => `drains for ${seconds ?? 0} s, measured`;
  const covering = groupBy(report.suggestions, ({ mode, presentMode }) => [
    mode === presentMode ? 'kept' : mode,
  ]);
  const waits = report.waitSuggestions.map((wait) => ({ ...wait, grounds: waitGrounds(wait) }));
  const waitTerms = [WAIT_CONDITION, hookCost(report), WAIT_COST];
  const fences = ({ mode }: (typeof waits)[number]): boolean => mode === 'pre-stop';
  return [
    {
      title: 'Start with after-exit',
      terms: [
        'It frees the lock once the leader has exited or crashed, and adds nothing to the pod.',
        ...(covering.get('after-exit')?.some(({ presentMode }) => presentMode !== 'observe')
          ? [OBSERVE]
          : []),
      ],
      items: covering.get('after-exit') ?? [],
    },
    { title: 'Name the locks that are left out', terms: [], items: covering.get('kept') ?? [] },
    {
      title: 'pre-stop hands over before a slow drain',
      terms: [PRE_STOP_CONDITION, hookCost(report)],
      items: [...(covering.get('pre-stop') ?? []), ...report.preStopSuggestions].map((each) => ({
        ...each,
        grounds: slow(each.slowDrainSeconds),
      })),
    },
    {
      title: 'With wait, a leader works on until its successor asks',
      terms: [SUPERSEDES, ...waitTerms],
      items: waits.filter((wait) => !fences(wait)),
    },
    {
      title: 'With pre-stop and wait, a leader works on until its successor asks, and is then fenced',
      terms: [SUPERSEDES, PRE_STOP_CONDITION, ...waitTerms],
      items: waits.filter(fences),
    },
  ];
}

const OBSERVE = 'To measure its stops first and free nothing, write observe in place of after-exit.';

const SUPERSEDES =
  'This is optional. Each command takes the place of the one above for its workload, if any.';

function waitGrounds(wait: Report['waitSuggestions'][number]): string {
  const { seconds, presentSeconds, retryPeriod, startup, hasStandby } = wait;
  const shown = (timing: Timing): string => `${timing.estimated ? '~' : ''}${timing.seconds} s`;
  return [
    ...(presentSeconds === null ? [] : [`raise from ${presentSeconds} s to ${seconds} s`]),
    ...(hasStandby ? [] : ['no standby']),
    `start-up ${shown(startup)}`,
    `retry period ${shown(retryPeriod)}`,
  ].join(', ');
}

function itemLines(item: Item): string[] {
  const { workload, labels, annotations, command, target, grounds } = item;
  const title = `${titleOf(workload)}${grounds ? ` (${grounds})` : ''}`;
  if (command) return [...(grounds ? [remark(title)] : []), code(command)];
  if (target) {
    const { static: isStatic, election, wait, locks } = target;
    const fields = Object.entries({ static: isStatic, election, wait, locks }).flatMap(([key, value]) =>
      value ? `${key}: ${value}` : [],
    );
    return [remark(`${title}: give it a target with ${fields.join(', ')}`)];
  }
  const settings = [
    ...Object.entries(labels).map(([key, value]) => `the label ${key}=${value}`),
    ...Object.entries(annotations).map(([key, value]) => `the annotation ${key}=${value}`),
  ];
  return [remark(`${title}: give its pod template ${settings.join(' and ')}`)];
}

/** These pods were made before their label or target, or while the webhook added no hook. */
function restartSection(report: Report, say: Say): string[] {
  const workloads = [...groupBy(report.missedInjection, ({ workload }) => [workloadKey(workload)]).values()];
  if (workloads.length === 0) return [];
  return [
    heading('→ Recreate the pods that lack their hook, once `lease-handoff check` passes'),
    ...say(hookCost(report)),
    ...capped(workloads, say, (pods) => {
      const [{ workload, command }] = pods;
      return [
        command ? code(command) : remark(`${titleOf(workload)}: ${some(pods.map(({ name }) => name))}`),
      ];
    }),
  ];
}

function capped<T>(items: T[], say: Say, linesOf: (item: T) => string[]): string[] {
  const rest = items.length - MOST_ITEMS;
  const more = rest > 0 ? say(`And ${rest} more. -o json has the command for each.`) : [];
  return [...items.slice(0, MOST_ITEMS).flatMap(linesOf), ...more];
}

function targetsSection({ targetSuggestions, valuesCommand }: Report, say: Say): string[] {
  if (targetSuggestions.length === 0) return [];
  return [
    heading("→ Or put the advice in the install's targets"),
    ...say(
      'That needs no label, and after-exit needs no restart. It suits many workloads, and any that an operator owns. The file starts with its costs and the helm command.',
    ),
    code(valuesCommand),
  ];
}
