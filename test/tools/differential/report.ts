/** What a run prints. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { table } from '../chaos/table.ts';
import type { Result } from './batch.ts';
import { waitOf } from './set-up.ts';
import {
  containersOf,
  gapOf,
  lateWrites,
  lifeOf,
  overlapOf,
  replacedAfter,
  seconds,
  type Outcome,
} from './verdict.ts';

/** Also saves the evidence, and names its file. */
export function describe({ setUp, ours, control, failures, evidence }: Result): string {
  const containers = containersOf(control);
  const figures = (side: Outcome): (string | number)[] => [
    lateWrites(side).length,
    ...[gapOf(side), overlapOf(side), ...containers.map((name) => lifeOf(side, name))].map(seconds),
  ];
  const folder = join(tmpdir(), 'lease-handoff-evidence');
  const file = join(folder, `differential-${setUp.seed.replaceAll(/[^\w-]/g, '-')}.log`);
  mkdirSync(folder, { recursive: true });
  writeFileSync(file, [...evidence(), JSON.stringify({ setUp, ours, control })].join('\n'));
  return [
    `\n${failures.length > 0 ? 'FAILED' : 'passed'} ${setUp.seed}`,
    ...failures.map(({ rule, detail }) => `  ${rule}: ${detail}`),
    `  ${JSON.stringify(setUp)}`,
    `  Both sides' timelines are in ${file}`,
    table(
      ['Side', 'Late writes', 'Gap', 'Two versions', ...containers.map((name) => `${name} after SIGTERM`)],
      [
        ['ours', ...figures(ours)],
        ['control', ...figures(control)],
      ],
    ),
  ].join('\n');
}

export function summary(results: Result[]): string {
  const median = (sides: Outcome[]): string =>
    seconds(sides.map(gapOf).sort((a, b) => a - b)[Math.floor(sides.length / 2)] ?? 0);
  const late = (sides: Outcome[]): number => sides.flatMap(lateWrites).length;
  const rows = [...Map.groupBy(results, ({ setUp }) => setUp.action), ['all', results] as const];
  return table(
    [
      'Operator',
      'Set-ups',
      'Failed',
      'Hooked',
      'Replaced',
      'Median gap (control)',
      'Late writes (control)',
      'Limits widened by',
    ],
    rows.map(([action, group]) => {
      const [ours, control] = [group.map((each) => each.ours), group.map((each) => each.control)];
      const asking = group.filter(({ setUp }) => setUp.mode === 'pre-stop' || waitOf(setUp) > 0);
      return [
        action,
        group.length,
        group.filter(({ failures }) => failures.length > 0).length,
        `${ours.filter(({ hooked }) => hooked).length} of ${asking.length}`,
        group.filter((each) => replacedAfter(each.setUp, each.ours) !== undefined).length,
        `${median(ours)} (${median(control)})`,
        `${late(ours)} (${late(control)})`,
        seconds(Math.max(0, ...group.map(({ lateness }) => lateness))),
      ];
    }),
  );
}
