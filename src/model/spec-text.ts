/** What a pod's spec tells its processes. A holder string that stands there is the same in the pod's replacement. */
import type { Pod } from './kubernetes.ts';
import { longRunningContainers } from './pods.ts';

export const UUID = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}/gi;

/** The cache keeps this text for every enrolled pod. */
const MAX_LENGTH = 8192;

/** The commands, arguments and variables. If they are too long, it has their UUIDs and then the shortest of them. */
export function specTextOf(pod: Pod & { specText?: string }): string {
  if (pod.specText !== undefined) return pod.specText;
  const values = longRunningContainers(pod.spec).flatMap(({ command, args, env }) => [
    ...(command ?? []),
    ...(args ?? []),
    ...(env ?? []).flatMap(({ value }) => value ?? []),
  ]);
  const uuids = values.flatMap((value) => value.match(UUID) ?? []);
  let length = 0;
  return [...new Set([...uuids, ...values.sort((a, b) => a.length - b.length)])]
    .filter((value) => (length += value.length + 1) <= MAX_LENGTH)
    .join('\n');
}

export function standsInSpec(part: string, pod: Pod): boolean {
  return standsIn(specTextOf(pod), part);
}

/** As whole words: `web-1` does not stand in `web-10`. */
export function standsIn(text: string, part: string): boolean {
  const words = (each: string): string => ` ${each.replaceAll(/[^a-z0-9]/gi, ' ')} `;
  return text.includes(part) && words(text).includes(words(part));
}
