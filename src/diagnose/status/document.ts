/** The report with its sentences and commands: what `-o json` prints, and what the table is drawn from. */
import { describe, type Finding, type Reason } from '../../core/reasons/index.ts';
import type { LockStatus, Report, Workload } from '../../core/status/report.ts';
import type { Setup } from '../../core/status/setup.ts';
import type { WaitStatus } from '../../core/status/waiting.ts';
import type { ConnectOptions } from '../../kube/connect.ts';
import { shellCommand } from '../text.ts';

export interface Explained {
  code: Reason;
  message: string;
}

type Suggestion = Report['suggestions'][number];
export type Change = Pick<Suggestion, 'workload' | 'labels' | 'annotations'>;

type WithSentences<T> = Omit<T, 'reasons'> & { reasons: Explained[] };

export interface StatusDocument {
  install: { state: Setup['state']; namespace: string | null };
  /** Null for all. */
  namespace: string | null;
  locks: (WithSentences<Omit<LockStatus, 'wait'>> & { wait: WithSentences<WaitStatus> | null })[];
  suggestions: (Omit<Suggestion, 'because'> & { because: Explained[]; command: string | null })[];
  waitSuggestions: (Report['waitSuggestions'][number] & { command: string | null })[];
  missedInjection: (Report['missedInjection'][number] & { command: string | null })[];
  /** What could not be read. */
  notes: string[];
}

export interface Scope extends ConnectOptions {
  namespace?: string;
  setup: Setup;
  notes: string[];
}

/** A change to their template replaces their pods. A Job's cannot be changed, and a ReplicaSet's does nothing. */
const ROLLING = ['Deployment', 'StatefulSet', 'DaemonSet'];

export function toDocument(report: Report, scope: Scope): StatusDocument {
  const { setup, namespace = null, notes } = scope;
  return {
    install: { state: setup.state, namespace: setup.namespace ?? null },
    namespace,
    locks: report.locks.map((lock) => ({
      ...withSentences(lock),
      wait: lock.wait && withSentences(lock.wait),
    })),
    suggestions: report.suggestions.map((suggestion) => ({
      ...suggestion,
      because: suggestion.because.map(explained),
      command: suggestion.target ? null : patchCommand(suggestion, scope),
    })),
    waitSuggestions: report.waitSuggestions.map((each) => ({ ...each, command: patchCommand(each, scope) })),
    missedInjection: report.missedInjection.map((pod) => ({
      ...pod,
      command: restartCommand(pod.workload, scope),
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

function patchCommand({ workload, labels, annotations }: Change, scope: Scope): string | null {
  if (!(workload.kind === 'Pod' || ROLLING.includes(workload.kind))) return null;
  const metadata = Object.fromEntries(
    Object.entries({ labels, annotations }).filter(([, map]) => Object.keys(map).length > 0),
  );
  const patch = workload.kind === 'Pod' ? { metadata } : { spec: { template: { metadata } } };
  return kubectl(scope, workload, ['patch', nameOf(workload), '-p', JSON.stringify(patch)]);
}

function restartCommand(workload: Workload, scope: Scope): string | null {
  return ROLLING.includes(workload.kind)
    ? kubectl(scope, workload, ['rollout', 'restart', nameOf(workload)])
    : null;
}

/** It carries the user's own flags, or it would be pasted into another cluster. */
function kubectl({ kubeconfig, context }: Scope, { namespace }: Workload, words: string[]): string {
  const cluster = [
    ...(kubeconfig ? ['--kubeconfig', kubeconfig] : []),
    ...(context ? ['--context', context] : []),
  ];
  return shellCommand(['kubectl', ...cluster, '-n', namespace, ...words]);
}

export function nameOf({ kind, name }: Workload): string {
  return `${kind.toLowerCase()}/${name}`;
}
