/**
 * The default output: the tables, then the findings about each workload, lock and target, then the steps to take.
 */
import { groupBy } from '../../../model/group-by.ts';
import { PRODUCT } from '../../../model/names.ts';
import { count, paragraph, some } from '../../text.ts';
import { type Workload, workloadKey } from '../rules/workloads.ts';
import { titleOf } from '../commands.ts';
import type { LockStatus, Report } from '../report.ts';
import { stepSections } from './steps.ts';
import { duration, lockName, renderHistory, renderTable } from './tables.ts';
import { code, GUESS, heading, type Say, sentence } from './wording.ts';

export function renderStatus(report: Report, width: number): string {
  const say = (text: string): string[] => paragraph('  ', text, width);
  const sections = [
    report.locks.length > 0 ? renderTable(report) : [],
    report.history.length > 0 ? renderHistory(report) : [],
    ...workloadSections(report, say),
    ...unmatchedSections(report, say),
    idleTargetSection(report, say),
    ...stepSections(report, say),
    [...totals(report), ...legend(report), ...report.notes].flatMap((text) => paragraph('', text, width)),
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

function totals({ locks, namespace, install, history, stuckPods }: Report): string[] {
  const withPod = locks.filter(({ pod }) => pod).length;
  const gone = locks.filter(({ reasons }) => reasons[0]?.code === 'holder-gone').length;
  const covered = `Covered: ${locks.filter((lock) => lock.covered).length} of ${count(withPod + gone, 'lock')} held by pods.`;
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

function legend({ locks, history }: Report): string[] {
  const withPod = locks.filter(({ pod }) => pod);
  const estimated = withPod.filter(({ measuredGapSeconds }) => !measuredGapSeconds);
  return [
    estimated.length > 0 &&
      "~ marks an estimate. It runs from the start of the holder's shutdown until a successor has the lock, and is too long for an app that frees its lock itself. Every mode measures real stops, observe too.",
    withPod.some(({ gapSeconds, measuredGapSeconds }) => gapSeconds ?? measuredGapSeconds) &&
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

/** Something to say of a workload. Each `text` is said once, with the first `prefix` and `lines` that come with it. */
interface Remark {
  workload: Workload | null;
  prefix?: string;
  text: string;
  lines?: string[];
}

/** Workloads with identical findings share one section. */
function workloadSections(report: Report, say: Say): string[][] {
  const byWorkload = groupBy(remarksOf(report, say), ({ workload }) =>
    workload ? [workloadKey(workload)] : [],
  );
  const sections = [...byWorkload.values()].map((remarks) => ({
    workload: remarks[0].workload,
    lines: [...groupBy(remarks, ({ text }) => [text]).values()].flatMap(
      ([{ prefix = '', text, lines = [] }]) => [...say(prefix + text), ...lines],
    ),
  }));
  return [...groupBy(sections, ({ lines }) => [lines.join('\n')]).values()].map((same) => {
    const titles = same.flatMap(({ workload }) => (workload ? titleOf(workload) : []));
    return [heading(some(titles, 10)), ...same[0].lines];
  });
}

function remarksOf(report: Report, say: Say): Remark[] {
  const stuck = groupBy(report.stuckPods, ({ workload }) => [workloadKey(workload)]);
  return [
    ...[...stuck.values()].map((pods) => stuckRemark(pods, say)),
    ...report.warnings.map((warning) => {
      const { workload, command } = warning;
      const remedy = `→ ${REMEDIES[workload.kind] ?? ''} Do this before any other patch:`;
      return { workload, text: sentence(warning), lines: command ? [...say(remedy), code(command)] : [] };
    }),
    ...report.steppedDown.map(({ workload, message }) => ({ workload, text: message })),
    ...report.locks.flatMap(lockRemarks),
    ...report.history.flatMap(({ workload, needsUsOnlyForCrashes }) =>
      needsUsOnlyForCrashes ? { workload, text: ONLY_CRASHES } : [],
    ),
    ...report.suggestions.flatMap(({ workload, slowDrainSeconds, because }) => {
      const prefix = 'Its drain is slow, but pre-stop is not advised: ';
      return slowDrainSeconds === null
        ? []
        : because.map((each) => ({ workload, prefix, text: sentence(each) }));
    }),
  ];
}

const ONLY_CRASHES =
  'It needs lease-handoff only for crashes: at each measured stop it freed its lock by itself, and a successor led within seconds.';

function lockRemarks(lock: LockStatus): Remark[] {
  const { workload, pod, wait } = lock;
  const waiting = `${pod?.name ?? 'The pod'} is being deleted, and leads on until a successor asks. Its Lease shows no holder meanwhile.`;
  return [
    ...sentencesOf(lock).map((text) => ({ workload, text })),
    ...(wait?.reasons ?? []).map((reason) => ({ workload, prefix: 'No wait: ', text: sentence(reason) })),
    ...(wait?.state === 'waiting' ? [{ workload, text: waiting }] : []),
    ...(pod?.guessed ? [{ workload, text: GUESS }] : []),
  ];
}

function sentencesOf({ reasons }: LockStatus): string[] {
  return reasons.filter(({ code }) => !SELF_EVIDENT.includes(code)).map(sentence);
}

type StuckPod = Report['stuckPods'][number];

function stuckRemark(pods: [StuckPod, ...StuckPod[]], say: Say): Remark {
  const [{ workload, image, reason, message }] = pods;
  const names = some(pods.map(({ name }) => name));
  const cause = [reason, message].filter(Boolean).join(': ');
  return {
    workload,
    text: `${names} cannot start, since the shim's image ${image} cannot be pulled, mounted or run (${cause}).`,
    lines: [
      ...say(
        "→ Mend the install's image or pull secrets, which `lease-handoff check` tests. To start it now, recreate the pod: the webhook gives its replacement less of the hook, or none. If the hook came from `lease-handoff inject`, apply the original manifest instead.",
      ),
      ...pods.slice(0, 3).flatMap(({ command }) => (command ? [code(command)] : [])),
    ],
  };
}

/** Makes one section for each finding about locks whose workload is not known. */
function unmatchedSections({ locks, namespace }: Report, say: Say): string[][] {
  const bySentence = groupBy(locks, (lock) => (lock.workload ? [] : sentencesOf(lock)));
  return [...bySentence].map(([text, rows]) => [
    heading(some(rows.map((row) => lockName(row, namespace)))),
    ...say(text),
  ]);
}

function idleTargetSection({ idleTargets }: Report, say: Say): string[] {
  return idleTargets.length > 0
    ? [heading("The install's targets"), ...idleTargets.map(sentence).flatMap(say)]
    : [];
}
