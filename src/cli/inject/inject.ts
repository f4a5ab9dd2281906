/** `lease-handoff inject`: text in, text out. The decision is the webhook's own. */
import { unknownKey } from '../../model/enrolment/keys.ts';
import { misplacedKeys } from '../../model/enrolment/misplaced.ts';
import type { ShimImage } from '../../inject/rules/delivery.ts';
import { add, type PatchOperation } from '../../inject/rules/patch.ts';
import { planInjection } from '../../inject/rules/plan.ts';
import { dig } from '../../model/json.ts';
import { ELECTION_LABEL, WAIT_ANNOTATION } from '../../model/names.ts';
import type { PodTemplate } from '../../model/kubernetes.ts';
import { explain, type Finding } from '../../model/reasons/index.ts';
import { type Filter, matches, type Named, whyUnmatched } from './filter.ts';
import { readPod } from './pod-shape.ts';
import { ManifestError, type Problem } from './problem.ts';
import { findWorkloads, type Workload } from './workloads.ts';
import { ManifestDocument } from './yaml/document.ts';
import { Draft } from './yaml/draft.ts';
import { rewrite } from './yaml/rewrite.ts';
import { type Source, splitDocuments } from './yaml/split.ts';

const LABEL_PATH = ['metadata', 'labels', ELECTION_LABEL];
const WAIT_PATH = ['metadata', 'annotations', WAIT_ANNOTATION];

export interface ManifestOptions {
  shim: ShimImage;
  /** The label for pods that have none. */
  election?: string;
  /** Limits `election` to the workloads that match one of these. */
  only?: Filter[];
}

export interface Injected {
  text: string;
  warnings: Problem[];
  /** How many pods and pod templates have the label now. */
  labelled: number;
}

/** Throws a ManifestError if any document is broken, and an Error if `only` matches nothing. */
export function injectManifest(file: string, options: ManifestOptions): Injected {
  const results = splitDocuments(file).map((source) => injectDocument(source, options));
  const unmatched = whyUnmatched(
    options.only ?? [],
    results.flatMap(({ builtIn }) => builtIn),
  );
  if (unmatched) throw new Error(unmatched);
  return {
    text: results.map(({ text }) => text).join(''),
    warnings: results.flatMap(({ warnings }) => warnings),
    labelled: results.reduce((sum, { labelled }) => sum + labelled, 0),
  };
}

function injectDocument(source: Source, options: ManifestOptions): Injected & { builtIn: Named[] } {
  const document = new ManifestDocument(source);
  const draft = new Draft();
  const workloads = findWorkloads(document);
  const warnings = workloads.flatMap((workload) =>
    [
      ...injectWorkload(workload, document, draft, options),
      ...misplacedKeys(workload.object.metadata, workload.pod.metadata),
    ].map((finding) => ({
      line: document.lineOf(workload.path),
      message: `${workload.title}: ${explain(finding)}`,
    })),
  );
  const labelled = workloads.filter(({ pod }) => dig(pod, LABEL_PATH) !== undefined).length;
  const builtIn = workloads.filter((workload) => workload.builtIn).map(({ kind, name }) => ({ kind, name }));

  const conflicts = [...document.conflicts.values()];
  if (!draft.changed) return { text: source.text, warnings: [...conflicts, ...warnings], labelled, builtIn };
  if (conflicts[0]) throw new ManifestError(conflicts[0]);
  const text = rewrite(document, draft);
  return {
    text: source.text.endsWith('\n') ? text : text.replace(/\r?\n$/, ''),
    warnings,
    labelled,
    builtIn,
  };
}

function injectWorkload(
  workload: Workload,
  document: ManifestDocument,
  draft: Draft,
  { shim, election: mode, only }: ManifestOptions,
): Finding[] {
  const election = !only || only.some((filter) => matches(filter, workload)) ? mode : undefined;
  const own = dig(workload.pod, LABEL_PATH);
  if (!workload.builtIn) return whyLeftAlone(workload);
  if (own === undefined) {
    if (!election) return whyLeftAlone(workload);
    draft.apply(workload.pod, [addLabel(readPod(document, workload), election)]);
  }
  const { patch, findings } = planInjection(readPod(document, workload), { shim, offline: true });
  draft.apply(workload.pod, patch);
  // A mode is a choice about safety, which a flag for the whole file must not undo.
  const kept = election && own !== undefined && own !== election;
  return kept ? [{ reason: 'label-kept', detail: `it is ${JSON.stringify(own)}` }, ...findings] : findings;
}

/** For a pod that is not injected, and so not checked: any field of it may have any type. */
function whyLeftAlone({ pod, builtIn }: Workload): Finding[] {
  const { metadata } = pod as Partial<PodTemplate>;
  const unknown = dig(pod, LABEL_PATH) === 'disabled' ? undefined : unknownKey(metadata);
  if (unknown) return [unknown];
  return !builtIn && asksForHook(pod) ? [{ reason: 'custom-kind' }] : [];
}

function asksForHook(pod: unknown): boolean {
  const mode = dig(pod, LABEL_PATH);
  const waits = dig(pod, WAIT_PATH) !== undefined;
  return mode === 'enabled' || mode === 'pre-stop' || (mode === 'after-exit' && waits);
}

function addLabel({ metadata }: PodTemplate, mode: string): PatchOperation {
  const labels = { [ELECTION_LABEL]: mode };
  if (!metadata) return add('/metadata', { labels });
  if (!metadata.labels) return add('/metadata/labels', labels);
  return add(`/metadata/labels/${ELECTION_LABEL.replace('/', '~1')}`, mode);
}
