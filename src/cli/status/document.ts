/** The report with its sentences and commands: what `-o json` prints, and what the other outputs are drawn from. */
import { describe, type Finding, type Reason } from '../../objects/reasons/index.ts';
import type { Report } from './rules/report.ts';
import type { LockStatus } from './rules/row.ts';
import type { Setup } from './rules/setup.ts';
import type { WaitStatus } from './rules/waiting.ts';
import type { Workload } from './rules/workloads.ts';
import {
  deleteCommand,
  helmCommand,
  patchCommand,
  restartCommand,
  type Scope,
  specCommand,
  valuesCommand,
} from './commands.ts';

export interface Explained {
  code: Reason;
  message: string;
}

type WithSentences<T> = Omit<T, 'reasons'> & { reasons: Explained[] };
type WithCommand<T> = T & { command: string | null };

export interface StatusDocument {
  install: {
    state: Setup['state'];
    namespace: string | null;
    shimDelivery: Setup['shimDelivery'];
    /** As the chart's values have them. */
    targets: object[];
  };
  /** Null for all. */
  namespace: string | null;
  locks: (WithSentences<Omit<LockStatus, 'wait'>> & { wait: WithSentences<WaitStatus> | null })[];
  suggestions: WithCommand<Omit<Report['suggestions'][number], 'because'> & { because: Explained[] }>[];
  waitSuggestions: WithCommand<Report['waitSuggestions'][number]>[];
  preStopSuggestions: WithCommand<Report['preStopSuggestions'][number]>[];
  targetSuggestions: Report['targetSuggestions'];
  untargeted: ({ workload: Workload } & Explained)[];
  /** The first writes those targets to a file, and the second installs that. */
  valuesCommand: string;
  helmCommand: string | null;
  history: Report['history'];
  warnings: WithCommand<{ workload: Workload } & Explained>[];
  idleTargets: ({ index: number } & Explained)[];
  missedInjection: WithCommand<Report['missedInjection'][number]>[];
  stuckPods: WithCommand<Report['stuckPods'][number]>[];
  /** What could not be read. */
  notes: string[];
}

export function toDocument(report: Report, scope: Scope): StatusDocument {
  const { setup, namespace = null, notes } = scope;
  const { state, shimDelivery, targetValues: targets } = setup;
  return {
    install: { state, namespace: setup.namespace ?? null, shimDelivery, targets },
    namespace,
    locks: report.locks.map((lock) => ({
      ...withSentences(lock),
      wait: lock.wait && withSentences(lock.wait),
    })),
    suggestions: report.suggestions.map((each) => ({
      ...each,
      because: each.because.map(explained),
      command: patchCommand(each, scope),
    })),
    waitSuggestions: report.waitSuggestions.map((each) => ({ ...each, command: patchCommand(each, scope) })),
    preStopSuggestions: report.preStopSuggestions.map((each) => ({
      ...each,
      command: patchCommand(each, scope),
    })),
    targetSuggestions: report.targetSuggestions,
    untargeted: report.untargeted.map(({ workload, finding }) => ({ workload, ...explained(finding) })),
    valuesCommand: valuesCommand(scope),
    helmCommand: helmCommand(scope),
    history: report.history,
    warnings: report.warnings.map(({ workload, finding, remedy }) => ({
      workload,
      ...explained(finding),
      command: remedy ? specCommand(workload, remedy, scope) : null,
    })),
    idleTargets: report.idleTargets.map((each) => ({ index: each.index, ...explained(each) })),
    missedInjection: report.missedInjection.map((pod) => ({
      ...pod,
      command: restartCommand(pod.workload, scope),
    })),
    stuckPods: report.stuckPods.map((pod) => ({
      ...pod,
      command: deleteCommand(pod.workload, pod.name, scope),
    })),
    notes,
  };
}

function withSentences<T extends { reasons: Finding[] }>(item: T): WithSentences<T> {
  return { ...item, reasons: item.reasons.map(explained) };
}

function explained(finding: Finding): Explained {
  return { code: finding.reason, message: describe(finding) };
}
