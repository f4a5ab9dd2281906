import { dig, type Fields, isFields, type Path } from '../../model/json.ts';
import { KINDS, TEMPLATE } from './kinds.ts';
import { ManifestError } from './problem.ts';
import type { ManifestDocument } from './yaml/document.ts';
import { STRAY_BOM } from './yaml/syntax.ts';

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
    throw notAnObject(document, object, path);
  }
  if (kind.endsWith('List') && Array.isArray(items)) {
    const type = kind === 'List' ? {} : { apiVersion, kind: kind.slice(0, -'List'.length) };
    return items.flatMap((item, index) => search(document, item, [...path, 'items', index], type));
  }
  const known = podPathOf(apiVersion, kind, () => document.lineOf([...path, 'kind']));
  const podPath = known ?? TEMPLATE;
  const pod = dig(object, podPath);
  if (!isFields(pod)) return [];
  const name = nameOf(object);
  const title = name === undefined ? kind : `${kind} ${name}`;
  return [{ title, kind, name, object, pod, path: [...path, ...podPath], builtIn: Boolean(known) }];
}

function notAnObject(document: ManifestDocument, object: unknown, path: Path): ManifestError {
  const message = 'this is not a Kubernetes object: a map with apiVersion and kind';
  const marked = Object.keys(isFields(object) ? object : {}).find((key) => key.startsWith('\uFEFF'));
  return marked
    ? new ManifestError({ line: document.lineOf([...path, marked]), message: `${message}. ${STRAY_BOM}` })
    : new ManifestError({ line: document.lineOf(path), message });
}

/** A custom resource may be called Job too. Throws for a built-in kind in the wrong case, which would pass for one. */
function podPathOf(apiVersion: string, kind: string, line: () => number): Path | undefined {
  const group = apiVersion.includes('/') ? apiVersion.replace(/\/.*/, '') : '';
  const meant = KINDS.find(
    (each) => each.group === group.toLowerCase() && each.kind.toLowerCase() === kind.toLowerCase(),
  );
  if (!meant || (meant.group === group && meant.kind === kind)) return meant?.podPath;
  const wrong =
    meant.kind === kind
      ? `group ${group} must be written ${meant.group}`
      : `kind ${kind} must be written ${meant.kind}`;
  throw new ManifestError({ line: line(), message: `the ${wrong}` });
}

function nameOf(object: Fields): string | undefined {
  const name = dig(object, ['metadata', 'name']) ?? dig(object, ['metadata', 'generateName']);
  return typeof name === 'string' ? name : undefined;
}
