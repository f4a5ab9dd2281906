/** `status` for people: the tables, what there is to know, and what to do. */
import { PRODUCT } from '../../objects/names.ts';
import { count, paragraph } from '../text.ts';
import type { StatusDocument } from './document.ts';
import { idleTargetSection, unmatchedSections, workloadSections } from './findings.ts';
import { stepSections } from './steps.ts';
import { duration, renderHistory, renderTable } from './table.ts';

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
      `In all: ${count(sum('handovers'), 'handover')}, and ~${duration(sum('savedSeconds'))} saved against expiry.`,
    stuckPods.length > 0 &&
      `${count(stuckPods.length, 'pod')} cannot start without the shim's image: see above.`,
    install.state === 'absent' &&
      `${PRODUCT} is not installed. \`${PRODUCT} check --pre\` tests the cluster for it.`,
  ].filter((line) => line !== false);
}

function legend({ locks }: StatusDocument): string[] {
  const held = locks.filter(({ pod }) => pod);
  const estimated = held.filter(({ measuredGapSeconds }) => !measuredGapSeconds);
  return [
    estimated.length > 0 &&
      "~ marks an estimate. It runs from the start of the holder's shutdown until a successor has the lock, and is too long for an app that frees its lock itself. Every mode measures real stops, observe too.",
    held.some(({ gapSeconds, measuredGapSeconds }) => gapSeconds ?? measuredGapSeconds) &&
      'A gap is the time without a leader: from the release, the fence or the exit until a successor has the lock. Without ~ it was measured.',
    estimated.some(({ retryPeriod }) => retryPeriod?.estimated) &&
      'Some retry periods are guesses, since no renewal was seen. --look 60 watches for longer.',
  ].filter((line) => line !== false);
}
