/** `inject --only`: the workloads that `--election` labels. */
import { matchesGlob } from '../../model/enrolment/lock-patterns.ts';
import { KINDS } from './kinds.ts';

export interface Filter {
  kind: string;
  /** It may hold `*`. Without it, every workload of the kind matches. */
  name?: string;
}

/** Reads `KIND[/NAME],...`, with kinds spelt as for kubectl. Throws if any item is wrong. */
export function parseFilters(text: string): Filter[] {
  return text.split(',').map((item) => {
    const [, word, name] = /^([a-z]+)(?:\.apps|\.batch)?(?:\/([a-z0-9.*-]+))?$/i.exec(item.trim()) ?? [];
    if (!word) throw new Error('It must be KIND or KIND/NAME, comma-separated. A name may hold *.');
    const known = KINDS.find(({ kind, short }) =>
      [kind.toLowerCase(), `${kind.toLowerCase()}s`, short].includes(word.toLowerCase()),
    );
    if (!known) throw new Error(`${word} is none of ${KINDS.map(({ kind }) => kind).join(', ')}.`);
    return { kind: known.kind, name };
  });
}

export interface Named {
  kind: string;
  name?: string;
}

export function matches(filter: Filter, { kind, name = '' }: Named): boolean {
  return filter.kind === kind && matchesGlob(filter.name ?? '*', name);
}

/**
 * Why the filters cannot be what their author meant, if so. A kind alone may be absent as long as something else
 * matches, so that one list of kinds serves many charts.
 */
export function whyUnmatched(filters: Filter[], workloads: Named[]): string | undefined {
  const idle = filters.filter((filter) => !workloads.some((workload) => matches(filter, workload)));
  const wrong = idle.length === filters.length ? idle : idle.filter(({ name }) => name !== undefined);
  if (wrong.length === 0) return undefined;
  const present = workloads.length > 0 ? spell(workloads.slice(0, 20)) : 'no pod template';
  return `--only ${spell(wrong)} matches nothing. The manifest has ${present}${workloads.length > 20 ? ' and more' : ''}`;
}

function spell(items: Named[]): string {
  return items.map(({ kind, name }) => (name === undefined ? kind : `${kind}/${name}`)).join(', ');
}
