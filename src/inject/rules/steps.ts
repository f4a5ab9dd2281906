/**
 * What a pod can be given, from the most to the least, and the webhook's note on a pod of what it was given. A pod
 * without the hook is better than one that cannot start.
 */
import { type Fields, isFields } from '../../model/json.ts';
import type { Metadata, PodTemplate } from '../../model/kubernetes.ts';
import { GROUP } from '../../model/names.ts';
import { explain } from '../../model/reasons/index.ts';
import { ownerOf } from '../../model/pods.ts';
import { add, type PatchOperation } from './patch.ts';

const STEPS = ['image-volume', 'init-container', 'no-hook'] as const;
export type Step = (typeof STEPS)[number];

export function isBelow(step: Step, other: Step): boolean {
  return STEPS.indexOf(step) > STEPS.indexOf(other);
}

export function stepBelow(step: Step): Step {
  return step === 'image-volume' ? 'init-container' : 'no-hook';
}

const CAUSES = ['image-failing', 'injection-refused'] as const;

/** A step, and why it is not the install's own. */
export interface Lowered {
  step: Step;
  reason: (typeof CAUSES)[number];
  /** The words of the kubelet or the API server. */
  detail: string;
}

export function explainStep({ step, reason, detail }: Lowered): string {
  if (step === 'no-hook') return explain({ reason, detail });
  const harm = reason === 'image-failing' ? 'stuck on' : 'refused with';
  return `The hook comes by an init container: an earlier pod of this template was ${harm} the image volume (${detail}) [${reason}]`;
}

/** The keys under the plain prefix are the user's settings, and an unknown one there is a mistake. */
const INJECTION_ANNOTATION = `webhook.${GROUP}/injection`;

/** It lives as long as its pod, so fields are only ever added. */
export interface Injection extends Partial<Lowered> {
  /** By `ownerIdOf`. A note that was copied into another owner's template does not count. */
  owner: string;
  /** A hash of the template and of the shim's settings, taken before later webhooks change the pod. */
  template: string;
  step: Step;
  /** The pod was asked for just after one with more was refused. So, if it exists, the refusal was our doing. */
  trial?: boolean;
}

/** A pod with no owner comes again under the same name. */
export function ownerIdOf(metadata: Metadata | undefined): string {
  return (ownerOf({ metadata })?.uid ?? metadata?.generateName ?? metadata?.name ?? '').slice(0, 253);
}

/** What a step down applies to. The namespace is never taken from a note, so none reaches beyond its own. */
export function templateKey(
  namespace: string,
  { owner, template }: Pick<Injection, 'owner' | 'template'>,
): string {
  return `${namespace}/${owner}/${template}`;
}

/** Undefined unless the webhook wrote a note for this pod. Whoever may edit the pod can write anything there. */
export function injectionOf({ metadata }: Pick<PodTemplate, 'metadata'>): Injection | undefined {
  const note = fieldsIn(metadata?.annotations?.[INJECTION_ANNOTATION] ?? '{}');
  const { owner, template } = note;
  const step = STEPS.find((each) => each === note.step);
  if (!step || owner !== ownerIdOf(metadata) || typeof template !== 'string') return undefined;
  return { owner, template: template.slice(0, 64), step, ...loweredIn(note), trial: note.trial === true };
}

function fieldsIn(text: string): Fields {
  try {
    const value: unknown = JSON.parse(text);
    return isFields(value) ? value : {};
  } catch {
    return {};
  }
}

/** Undefined also for a step or a reason that only a later release knows. */
export function loweredIn(fields: Partial<Record<keyof Lowered, unknown>>): Lowered | undefined {
  const step = STEPS.find((each) => each === fields.step);
  const reason = CAUSES.find((each) => each === fields.reason);
  return (
    step &&
    reason && { step, reason, detail: typeof fields.detail === 'string' ? oneLine(fields.detail) : '' }
  );
}

export function noteInjection({ metadata }: PodTemplate, injection: Injection): PatchOperation {
  const text = JSON.stringify(injection);
  return metadata?.annotations
    ? add(`/metadata/annotations/${INJECTION_ANNOTATION.replace('/', '~1')}`, text)
    : add('/metadata/annotations', { [INJECTION_ANNOTATION]: text });
}

const MAX_DETAIL = 400;

/** Fit for an Event and for a terminal. */
export function oneLine(text: string): string {
  return text.slice(0, MAX_DETAIL).replace(/[\s\p{C}]+/gu, ' ');
}
