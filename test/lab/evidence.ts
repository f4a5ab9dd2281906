/** What a failed test leaves behind: one timeline of all that was recorded. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { holderOf, type Change, type History } from './history.ts';
import type { LogLine } from './pod-logs.ts';
import { product } from './product.ts';
import type { Json } from './settings.ts';

interface Entry {
  at: number;
  subject: string;
  text: string;
}

const PRINTED_LINES = 120;

function describePod({ metadata, status }: Json): string {
  const containers = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  const states = containers.map(({ name, state, lastState, restartCount }) => {
    const [kind, detail] = Object.entries<Json>(state)[0] ?? [];
    const earlier = restartCount > 0 ? `(after ${lastState?.terminated?.reason ?? 'an unreported end'})` : '';
    return `${name}#${restartCount}=${detail?.reason ?? kind}${earlier}`;
  });
  return [metadata.deletionTimestamp ? 'Terminating' : status.phase, ...states].join(' ');
}

const describeLease = (lease: Json): string =>
  `holder=${holderOf(lease)} mark=${lease.metadata.annotations?.['lease-handoff.io/leaving'] ?? ''}`;

const fromLog = ({ at, pod, container, text, fields }: LogLine): Entry => ({
  at,
  subject: `log ${pod}/${container}`,
  text: fields.msg?.startsWith('write-') ? `${fields.msg} ${fields.error ?? ''}` : text,
});

/** Repeats, such as renewals and writes, are left out. */
export function timeline(history: History, namespaces: string[], more: LogLine[] = []): string[] {
  const entries = (kind: string, changes: Change[], describe: (object: Json) => string): Entry[] =>
    changes.map(({ at, type, object }) => ({
      at,
      subject: `${kind} ${object.involvedObject?.name ?? object.metadata.name}`,
      text: type === 'DELETED' ? 'deleted' : describe(object),
    }));
  const ours = (fence: Json): Json[] =>
    Object.values<Json>(fence.pods ?? {}).filter((entry) => namespaces.includes(entry.namespace));

  const last = new Map<string, string>();
  return [
    ...entries('pod', history.changes('pods'), describePod),
    ...entries('lease', history.changes('leases'), describeLease),
    ...entries('leader', history.changes('leaders'), (leader) => JSON.stringify(leader.spec)),
    ...entries('fence', history.changes('fences'), (fence) => JSON.stringify(ours(fence))),
    ...entries('event', history.changes('events'), (event) => `${event.reason}: ${event.message}`),
    ...history.writes().map(({ at, lock, pod }) => ({ at, subject: `write ${lock}`, text: `by ${pod}` })),
    ...[...history.logs(), ...more].map(fromLog),
  ]
    .sort((a, b) => a.at - b.at)
    .filter(({ subject, text }) => last.get(subject) !== text && last.set(subject, text))
    .map(({ at, subject, text }) => `${new Date(at).toISOString().slice(11, 23)} ${subject}: ${text}`);
}

/** Saves the timeline, with the product's warnings and its lines about these namespaces, and gives its end. */
export async function dumpEvidence(history: History, namespaces: string[]): Promise<string> {
  const logs = await product.logs().catch(() => []);
  const relevant = logs.filter(
    ({ at, text, fields }) =>
      namespaces.some((namespace) => text.includes(namespace)) ||
      (at >= history.since && ['warn', 'error'].includes(fields.level ?? '')),
  );
  const lines = timeline(history, namespaces, relevant);
  const folder = join(tmpdir(), 'lease-handoff-evidence');
  const file = join(folder, `${namespaces[0]}.log`);
  mkdirSync(folder, { recursive: true });
  writeFileSync(file, lines.join('\n'));
  return [`The end of ${file}:`, ...lines.slice(-PRINTED_LINES).map((line) => line.slice(0, 300))].join('\n');
}
