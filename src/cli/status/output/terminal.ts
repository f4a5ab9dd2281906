/** The default output: the table, then the findings about each workload, lock and target, then the steps to take. */
import { styleText } from 'node:util';
import { DEFAULT_WAIT_SECONDS } from '../../../model/enrolment/wait.ts';
import { groupBy } from '../../../model/group-by.ts';
import { LOCKS_ANNOTATION, ON_CRASH_ANNOTATION, PRODUCT } from '../../../model/names.ts';
import { count, paragraph, some } from '../../text.ts';
import { pollSeconds } from '../rules/timings.ts';
import { workloadKey } from '../rules/workloads.ts';
import { titleOf } from '../commands.ts';
import type { Explained, LockStatus, Report } from '../report.ts';
import { stepSections } from './steps.ts';
import { duration, endingsIn, lockName, renderHistory, renderTable } from './tables.ts';
import { code, GUESS, heading, sentence } from './wording.ts';

export function renderStatus(report: Report, width: number, wide = false): string {
  const leaderless = report.locks.filter(({ leaderlessSeconds }) => leaderlessSeconds);
  const alarm = `Without a leader: ${some(leaderless.map((lock) => lockName(lock, report.namespace)))}.`;
  const sections = [
    report.locks.length > 0 ? renderTable(report, width, wide) : [],
    wide && report.history.length > 0 ? renderHistory(report) : [],
    ...remarkSections(remarksOf(report), width),
    ...stepSections(report, width),
    [
      ...(leaderless.length > 0 ? paragraph('', alarm, width).map((line) => styleText('red', line)) : []),
      ...[...totals(report), ...legend(report, wide), ...report.notes].flatMap((text) =>
        paragraph('', text, width),
      ),
    ],
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

function totals({ locks, namespace, install, history }: Report): string[] {
  const known = locks.filter(({ workload }) => workload).length;
  const covered = `Covered in a rollout, a crash, an API server outage and on a lost node: ${locks.filter((lock) => lock.covered).length} of ${count(known, 'lock')}.`;
  const none =
    namespace === null ? 'No locks found.' : `No locks found for ${namespace}. Try -A, for all namespaces.`;
  const sum = (field: 'handovers' | 'savedSeconds'): number =>
    history.reduce((n, each) => n + each[field], 0);
  return [
    locks.length > 0 ? covered : none,
    history.length > 0 &&
      `In all: ${count(sum('handovers'), 'handover')}, and ~${duration(sum('savedSeconds'))} saved.`,
    install.state === 'absent' &&
      `${PRODUCT} is not installed. \`${PRODUCT} check --pre\` tests the cluster for it.`,
  ].filter((line) => line !== false);
}

function legend({ locks }: Report, wide: boolean): string[] {
  const mayOutlastWait = ({ retryPeriod, wait }: LockStatus): boolean =>
    retryPeriod?.estimated === true && pollSeconds(retryPeriod) > (wait?.seconds ?? DEFAULT_WAIT_SECONDS);
  return [
    locks.length > 0 &&
      (wide
        ? "A gap is the time without a leader. ~ marks an estimate, which without `gap` runs from the start of the holder's shutdown."
        : 'GAP is the time without a leader at the last deletions. -o wide has the pods, estimates and history.'),
    locks.some(mayOutlastWait) &&
      'A lease is so long that a wait may be too short for it. --look 120 measures that.',
  ].filter((line) => line !== false);
}

interface Remark {
  title: string;
  text: string;
  commands?: (string | null)[];
}

/** Each text is said once under its title, and titles with identical remarks share one section. */
function remarkSections(remarks: Remark[], width: number): string[][] {
  const titled = [...groupBy(remarks, ({ title }) => [title])].map(([title, own]) => ({
    title,
    said: [...new Map(own.map(({ text, commands = [] }) => [text, commands]))],
  }));
  return [...groupBy(titled, ({ said }) => [JSON.stringify(said)]).values()].map((same) => [
    ...heading(
      some(
        same.map(({ title }) => title),
        10,
      ),
      width,
    ),
    ...same[0].said.flatMap(([text, commands]) => [
      ...paragraph('  ', text, width),
      ...commands.flatMap((command) => (command ? code(command, width) : [])),
    ]),
  ]);
}

const DEADLOCK_REMEDY =
  'Before any other patch, change its strategy. Old pods then stop before a new one is Ready, so a bad release leaves no leader.';
const ON_DELETE = 'With OnDelete you delete its pods yourself, the leader last.';

function remarksOf(report: Report): Remark[] {
  const stuck = groupBy(report.stuckPods, ({ workload }) => [workloadKey(workload)]);
  return [
    ...[...stuck.values()].map(stuckRemark),
    ...report.warnings.map(({ workload, command, ...warning }) => {
      const remedy = command
        ? [DEADLOCK_REMEDY, ...(workload.kind === 'StatefulSet' ? [ON_DELETE] : [])]
        : [];
      return {
        title: titleOf(workload),
        text: [sentence(warning), ...remedy].join(' '),
        commands: [command],
      };
    }),
    ...report.steppedDown.map(({ workload, message }) => ({ title: titleOf(workload), text: message })),
    ...report.locks.flatMap((lock) => {
      const title = lock.workload ? titleOf(lock.workload) : lockName(lock, report.namespace);
      return lockRemarks(lock).map((text) => ({ title, text }));
    }),
    ...report.idleTargets.map((each) => ({ title: "The install's targets", text: sentence(each) })),
  ];
}

/** These reasons get no sentence of their own, because the table or the summary already shows them. */
const SELF_EVIDENT = [
  'not-labelled',
  'observe-only',
  'not-installed',
  'lock-free',
  'lock-expired',
  'protected-lock',
];

/** The sentences of the other reasons name their fix. */
const FIXES: Partial<Record<string, string>> = {
  stalled: "Fix: read its pods' logs, and restart the one that hangs.",
  'on-crash-keep': `Fix: remove ${ON_CRASH_ANNOTATION}: keep.`,
  'no-expiry': "Fix: give the app's election a longer lease.",
  'not-waiting': 'Fix: have it wait, as enabled does, or run a standby on another node.',
  'replace-pods-off': 'Fix: turn that value on, or run a standby on another node.',
  'lock-elsewhere': `Fix: name all its locks in ${LOCKS_ANNOTATION}, or run a standby on another node.`,
  'lost-node': 'Fix: run a standby on another node.',
};

function withFix({ ending = '', ...reason }: Explained & { ending?: string }): string {
  return `${sentence(reason)} ${FIXES[reason.code] ?? FIXES[ending] ?? ''}`.trimEnd();
}

function lockRemarks({ pod, reasons, uncovered, wait }: LockStatus): string[] {
  const codes = reasons.map(({ code }) => code);
  if (codes.includes('disabled')) return [];
  const byCause = groupBy(uncovered, ({ code }) => (codes.includes(code) ? [] : [code]));
  return [
    ...reasons.filter(({ code }) => !SELF_EVIDENT.includes(code)).map(withFix),
    ...[...byCause.values()].map((same) => `Not covered: ${endingsIn(same)}. ${withFix(same[0])}`),
    ...(wait?.reasons ?? [])
      .filter(({ code }) => !codes.includes(code))
      .map((each) => `No wait: ${sentence(each)}`),
    ...(pod?.guessed ? [GUESS] : []),
  ];
}

type StuckPod = Report['stuckPods'][number];

function stuckRemark(pods: [StuckPod, ...StuckPod[]]): Remark {
  const [{ workload, image, reason, message }] = pods;
  const names = some(pods.map(({ name }) => name));
  const cause = [reason, message].filter(Boolean).join(': ');
  return {
    title: titleOf(workload),
    text: `${names} cannot start, since the shim's image ${image} cannot be pulled, mounted or run (${cause}). Mend the install's image or pull secrets, which \`lease-handoff check\` tests. To start it now, recreate the pod: its replacement gets less of the hook, or none. If the hook came from \`lease-handoff inject\`, apply the original manifest instead.`,
    commands: pods.slice(0, 3).map(({ command }) => command),
  };
}
