/**
 * The report with its sentences and commands. `-o json` prints it, and the other outputs are made from it. Every
 * command repeats the user's --context and --kubeconfig, or pasting it could change another cluster.
 */
import { explainStep } from '../../../inject/rules/steps.ts';
import type { ConnectOptions } from '../../../cluster/client/connect.ts';
import type { StringMap } from '../../../model/kubernetes.ts';
import { PRODUCT } from '../../../model/names.ts';
import { describe, type Finding, type Reason } from '../../../model/reasons/index.ts';
import { shellCommand } from '../../text.ts';
import type { LockStatus, Report } from '../rules/report.ts';
import type { Setup } from '../rules/settings.ts';
import type { WaitStatus } from '../rules/wait.ts';
import { ROLLING_KINDS, type Workload } from '../rules/workloads.ts';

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
    /** The installed targets, written as in the chart's values. */
    targets: object[];
    configMapLocks: string[];
    endpointsLocks: string[];
  };
  /** Null if all namespaces are shown. */
  namespace: string | null;
  locks: (WithSentences<Omit<LockStatus, 'wait'>> & { wait: WithSentences<WaitStatus> | null })[];
  suggestions: WithCommand<Omit<Report['suggestions'][number], 'because'> & { because: Explained[] }>[];
  waitSuggestions: WithCommand<Report['waitSuggestions'][number]>[];
  preStopSuggestions: WithCommand<Report['preStopSuggestions'][number]>[];
  targetSuggestions: Report['targetSuggestions'];
  untargeted: ({ workload: Workload } & Explained)[];
  /** `valuesCommand` writes the suggested targets to a file, and `helmCommand` installs that file. */
  valuesCommand: string;
  helmCommand: string | null;
  history: Report['history'];
  warnings: WithCommand<{ workload: Workload } & Explained>[];
  idleTargets: ({ index: number } & Explained)[];
  missedInjection: WithCommand<Report['missedInjection'][number]>[];
  stuckPods: WithCommand<Report['stuckPods'][number]>[];
  steppedDown: (Report['steppedDown'][number] & { message: string })[];
  /** What could not be read. */
  notes: string[];
}

export function toDocument(report: Report, scope: Scope): StatusDocument {
  const { setup, namespace = null, notes } = scope;
  const { state, shimDelivery, targetValues: targets, configMapLocks, endpointsLocks } = setup;
  return {
    install: {
      state,
      namespace: setup.namespace ?? null,
      shimDelivery,
      targets,
      configMapLocks,
      endpointsLocks,
    },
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
    steppedDown: report.steppedDown.map((pod) => ({ ...pod, message: explainStep(pod) })),
    notes,
  };
}

function withSentences<T extends { reasons: Finding[] }>(item: T): WithSentences<T> {
  return { ...item, reasons: item.reasons.map(explained) };
}

function explained(finding: Finding): Explained {
  return { code: finding.reason, message: describe(finding) };
}

export interface Scope extends ConnectOptions {
  namespace?: string;
  setup: Setup;
  notes: string[];
}

export interface Change {
  workload: Workload;
  labels: StringMap;
  annotations: StringMap;
}

const VALUES_FILE = 'targets.yaml';

export function patchCommand({ workload, labels, annotations }: Change, scope: Scope): string | null {
  const metadata = Object.fromEntries(
    Object.entries({ labels, annotations }).filter(([, map]) => Object.keys(map).length > 0),
  );
  if (Object.keys(metadata).length === 0) return null;
  if (workload.kind === 'Pod')
    return kubectl(scope, workload, ['patch', nameOf(workload), '-p', JSON.stringify({ metadata })]);
  return specCommand(workload, { template: { metadata } }, scope);
}

export function specCommand(workload: Workload, spec: object, scope: Scope): string | null {
  const words = ['patch', nameOf(workload), '-p', JSON.stringify({ spec })];
  return rolls(workload) ? kubectl(scope, workload, words) : null;
}

export function restartCommand(workload: Workload, scope: Scope): string | null {
  return rolls(workload) ? kubectl(scope, workload, ['rollout', 'restart', nameOf(workload)]) : null;
}

/** A pod without an owner gets no such command, because nothing would recreate it. */
export function deleteCommand(workload: Workload, pod: string, scope: Scope): string | null {
  return workload.kind === 'Pod' ? null : kubectl(scope, workload, ['delete', `pod/${pod}`]);
}

export function valuesCommand(scope: Scope): string {
  const where = scope.namespace === undefined ? ['-A'] : ['-n', scope.namespace];
  const words = [PRODUCT, 'status', ...clusterFlags(scope, '--context'), ...where, '-o', 'values'];
  return `${shellCommand(words)} > ${VALUES_FILE}`;
}

/** Null unless Helm made the install. Without --reset-then-reuse-values, `-f` would reset every other value. */
export function helmCommand(scope: Scope): string | null {
  const { release, namespace } = scope.setup;
  if (release === undefined || namespace === undefined) return null;
  const flags = [
    ...clusterFlags(scope, '--kube-context'),
    ...['-n', namespace, '--reset-then-reuse-values', '-f', VALUES_FILE],
  ];
  // Helm does not record where a chart came from, and another copy of it may default to other images.
  return `${shellCommand(['helm', 'upgrade', release])} "$CHART" ${shellCommand(flags)}`;
}

function rolls({ kind }: Workload): boolean {
  return ROLLING_KINDS.some((each) => each === kind);
}

function kubectl(scope: Scope, { namespace }: Workload, words: string[]): string {
  return shellCommand(['kubectl', ...clusterFlags(scope, '--context'), '-n', namespace, ...words]);
}

function clusterFlags({ kubeconfig, context }: Scope, contextFlag: string): string[] {
  return [...(kubeconfig ? ['--kubeconfig', kubeconfig] : []), ...(context ? [contextFlag, context] : [])];
}

export function nameOf({ kind, name }: Workload): string {
  return `${kind.toLowerCase()}/${name}`;
}

/** An owner's kind and name are free text. This goes into `#` lines, which zsh runs when they are pasted. */
export function titleOf(workload: Workload): string {
  return `${nameOf(workload).replace(/[^\w./-]/g, '_')} in ${workload.namespace}`;
}
