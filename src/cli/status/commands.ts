/** The commands that `status` prints. They carry the user's own flags, or they would be pasted into another cluster. */
import { PRODUCT } from '../../objects/names.ts';
import type { StringMap } from '../../objects/kubernetes.ts';
import type { Setup } from './rules/setup.ts';
import { ROLLING_KINDS, type Workload } from './rules/workloads.ts';
import type { ConnectOptions } from '../../kube/connect.ts';
import { shellCommand } from '../text.ts';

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

/** Nothing would make a bare pod again. */
export function deleteCommand(workload: Workload, pod: string, scope: Scope): string | null {
  return workload.kind === 'Pod' ? null : kubectl(scope, workload, ['delete', `pod/${pod}`]);
}

export function valuesCommand(scope: Scope): string {
  const where = scope.namespace === undefined ? ['-A'] : ['-n', scope.namespace];
  const words = [PRODUCT, 'status', ...clusterFlags(scope, '--context'), ...where, '-o', 'values'];
  return `${shellCommand(words)} > ${VALUES_FILE}`;
}

/** Null unless Helm made the install. Without its flag, `-f` would put every other value back to its default. */
export function helmCommand(scope: Scope): string | null {
  const { release, namespace } = scope.setup;
  if (release === undefined || namespace === undefined) return null;
  return shellCommand([
    ...['helm', 'upgrade', release, 'manifests/chart', ...clusterFlags(scope, '--kube-context')],
    ...['-n', namespace, '--reset-then-reuse-values', '-f', VALUES_FILE],
  ]);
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

export function titleOf(workload: Workload): string {
  return `${nameOf(workload)} in ${workload.namespace}`;
}
