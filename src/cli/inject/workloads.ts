import { dig, type Fields, isFields, type Path } from '../../objects/json.ts';
import { ManifestError } from './problem.ts';
import type { ManifestDocument } from './yaml/document.ts';
import { STRAY_BOM } from './yaml/syntax.ts';

const TEMPLATE = ['spec', 'template'];

/** Where each built-in kind keeps its pod. The group counts: a custom resource may be called Job too. */
const POD_PATHS = new Map<string, Path>([
  ['/Pod', []],
  ['/PodTemplate', ['template']],
  ['/ReplicationController', TEMPLATE],
  ['apps/DaemonSet', TEMPLATE],
  ['apps/Deployment', TEMPLATE],
  ['apps/ReplicaSet', TEMPLATE],
  ['apps/StatefulSet', TEMPLATE],
  ['batch/Job', TEMPLATE],
  ['batch/CronJob', ['spec', 'jobTemplate', ...TEMPLATE]],
]);

export interface Workload {
  /** Such as `Deployment web`. */
  title: string;
  kind: string;
  name?: string;
  object: Fields;
  /** The pod or the pod template, and its path in the document. */
  pod: Fields;
  path: Path;
  /** If not, `pod` is only where a custom kind is likely to have one. */
  builtIn: boolean;
}

export function findWorkloads(document: ManifestDocument): Workload[] {
  return document.value === null ? [] : search(document, document.value, [], {});
}

/** The items of a typed list, such as the API server's PodList, take their type from it. */
function search(document: ManifestDocument, object: unknown, path: Path, implied: Fields): Workload[] {
  const { apiVersion, kind, items } = { ...implied, ...(isFields(object) && object) };
  if (!isFields(object) || typeof kind !== 'string' || typeof apiVersion !== 'string') {
    const message = 'this is not a Kubernetes object: a map with apiVersion and kind';
    const marked = Object.keys(isFields(object) ? object : {}).find((key) => key.startsWith('\uFEFF'));
    if (marked)
      throw new ManifestError({
        line: document.lineOf([...path, marked]),
        message: `${message}. ${STRAY_BOM}`,
      });
    throw new ManifestError({ line: document.lineOf(path), message });
  }
  if (kind.endsWith('List') && Array.isArray(items)) {
    const type = kind === 'List' ? {} : { apiVersion, kind: kind.slice(0, -'List'.length) };
    return items.flatMap((item, index) => search(document, item, [...path, 'items', index], type));
  }
  const group = apiVersion.includes('/') ? apiVersion.split('/')[0] : '';
  const type = `${group ?? ''}/${kind}`;
  const known = POD_PATHS.get(type);
  // It would pass for a custom kind, whose pods the webhook injects.
  const meant = known
    ? undefined
    : [...POD_PATHS.keys()].find((each) => each.toLowerCase() === type.toLowerCase());
  if (meant) {
    const message = `the kind ${kind} must be written ${meant.replace(/.*\//, '')}`;
    throw new ManifestError({ line: document.lineOf([...path, 'kind']), message });
  }
  const podPath = known ?? TEMPLATE;
  const pod = dig(object, podPath);
  if (!isFields(pod)) return [];
  const name = nameOf(object);
  const title = name === undefined ? kind : `${kind} ${name}`;
  return [{ title, kind, name, object, pod, path: [...path, ...podPath], builtIn: Boolean(known) }];
}

function nameOf(object: Fields): string | undefined {
  const name = dig(object, ['metadata', 'name']) ?? dig(object, ['metadata', 'generateName']);
  return typeof name === 'string' ? name : undefined;
}
