/**
 * The commands that `status` prints. Each repeats the user's --context and --kubeconfig, or pasting it could change
 * another cluster.
 */
import type { ConnectOptions } from '../../cluster/client/connect.ts';
import { PRODUCT } from '../../model/names.ts';
import { shellCommand } from '../text.ts';
import type { Labelling, Setup } from './rules/settings.ts';
import { ROLLING_KINDS, type Workload } from './rules/workloads.ts';

const VALUES_FILE = 'targets.yaml';

export function patchCommand(
  workload: Workload,
  { labels, annotations }: Labelling,
  flags: ConnectOptions,
): string | null {
  const metadata = Object.fromEntries(
    Object.entries({ labels, annotations }).filter(([, map]) => Object.keys(map).length > 0),
  );
  if (Object.keys(metadata).length === 0) return null;
  if (workload.kind === 'Pod')
    return kubectl(flags, workload, ['patch', nameOf(workload), '-p', JSON.stringify({ metadata })]);
  return specCommand(workload, { template: { metadata } }, flags);
}

export function specCommand(workload: Workload, spec: object, flags: ConnectOptions): string | null {
  const words = ['patch', nameOf(workload), '-p', JSON.stringify({ spec })];
  return rolls(workload) ? kubectl(flags, workload, words) : null;
}

export function restartCommand(workload: Workload, flags: ConnectOptions): string | null {
  return rolls(workload) ? kubectl(flags, workload, ['rollout', 'restart', nameOf(workload)]) : null;
}

/** A pod without an owner gets no such command, because nothing would recreate it. */
export function deleteCommand(workload: Workload, pod: string, flags: ConnectOptions): string | null {
  return workload.kind === 'Pod' ? null : kubectl(flags, workload, ['delete', `pod/${pod}`]);
}

export function valuesCommand(namespace: string | undefined, flags: ConnectOptions): string {
  const where = namespace === undefined ? ['-A'] : ['-n', namespace];
  const words = [PRODUCT, 'status', ...clusterFlags(flags, '--context'), ...where, '-o', 'values'];
  return `${shellCommand(words)} > ${VALUES_FILE}`;
}

/** Null unless Helm made the install. Without --reset-then-reuse-values, `-f` would reset every other value. */
export function helmCommand({ release, namespace }: Setup, flags: ConnectOptions): string | null {
  if (release === undefined || namespace === undefined) return null;
  const words = [
    ...clusterFlags(flags, '--kube-context'),
    ...['-n', namespace, '--reset-then-reuse-values', '-f', VALUES_FILE],
  ];
  // Helm does not record where a chart came from, and another copy of it may default to other images.
  return `${shellCommand(['helm', 'upgrade', release])} "$CHART" ${shellCommand(words)}`;
}

function rolls({ kind }: Workload): boolean {
  return ROLLING_KINDS.some((each) => each === kind);
}

function kubectl(flags: ConnectOptions, { namespace }: Workload, words: string[]): string {
  return shellCommand(['kubectl', ...clusterFlags(flags, '--context'), '-n', namespace, ...words]);
}

function clusterFlags({ kubeconfig, context }: ConnectOptions, contextFlag: string): string[] {
  return [...(kubeconfig ? ['--kubeconfig', kubeconfig] : []), ...(context ? [contextFlag, context] : [])];
}

export function nameOf({ kind, name }: Workload): string {
  return `${kind.toLowerCase()}/${name}`;
}

/** An owner's kind and name are free text. This goes into `#` lines, which zsh runs when they are pasted. */
export function titleOf(workload: Workload): string {
  return `${nameOf(workload).replace(/[^\w./-]/g, '_')} in ${workload.namespace}`;
}
