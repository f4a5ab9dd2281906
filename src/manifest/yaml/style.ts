import { Document, isMap, isScalar, isSeq, type ParsedNode, type ToStringOptions, visit } from 'yaml';
import { readPlain } from './scalars.ts';
import type { Syntax } from './syntax.ts';

/** How a document is written, so that what we add looks like the rest. */
export interface Style {
  json: boolean;
  /** One level of indentation. In JSON it may be a tab. */
  step: string;
  /** Whether a list's dashes stand further in than its key. */
  indentSeq: boolean;
}

export function styleOf({ root, text }: Syntax): Style {
  const firstKey = isMap(root) && root.flow ? root.items[0]?.key : undefined;
  if (isScalar(firstKey) && firstKey.type === 'QUOTE_DOUBLE') {
    return { json: true, step: /\n([ \t]+)"/.exec(text)?.[1] ?? '  ', indentSeq: false };
  }
  const inset: { map?: number; seq?: number } = {};
  visit(root, {
    Pair(_, { value }, ancestors) {
      if (!(isMap(value) || isSeq(value)) || value.flow) return;
      const columns = indentOf(value as ParsedNode) - indentOf(ancestors.at(-1) as ParsedNode);
      inset[isMap(value) ? 'map' : 'seq'] ??= columns;
    },
  });
  return { json: false, step: ' '.repeat(Math.max(2, inset.map ?? 2)), indentSeq: Boolean(inset.seq) };
}

/** The column of a block collection's keys or dashes. */
export function indentOf({ srcToken }: ParsedNode): number {
  return srcToken && 'indent' in srcToken ? srcToken.indent : 0;
}

export function blockLines(value: unknown, { step, indentSeq }: Style): string[] {
  return toYaml(value, { indent: step.length, indentSeq }).split('\n');
}

/** One line, but for JSON that is `spread` over several. */
export function flowLines(value: unknown, { json, step }: Style, spread: boolean): string[] {
  if (json) return JSON.stringify(value, undefined, spread ? step : undefined).split('\n');
  // Inside a list, so that a lone scalar too is quoted by the rules of flow style.
  return [toYaml([value], { collectionStyle: 'flow', flowCollectionPadding: false }).slice(1, -1)];
}

function toYaml(value: unknown, options: ToStringOptions): string {
  const document = new Document(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value !== 'string') return;
      // go-yaml ends a plain scalar at `?` in flow style.
      if (readPlain(node.value) !== node.value || /[\n?]|^<<$/.test(node.value)) node.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString({ ...options, lineWidth: 0, doubleQuotedAsJSON: true }).replace(/\n$/, '');
}
