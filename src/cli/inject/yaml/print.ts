/**
 * Prints a tree with the `yaml` library, in the indentation and with the line ends of the text that it came from.
 * Scalars keep their spelling, since the library and kubectl disagree on what `0755` or `on` means.
 */
import {
  Document,
  isCollection,
  isMap,
  isScalar,
  isSeq,
  type Pair,
  type ParsedNode,
  Scalar,
  type ScalarTag,
  visit,
} from 'yaml';
import { stringifyString, stringTag } from 'yaml/util';
import { readPlain } from './scalars.ts';
import type { Syntax } from './syntax.ts';

/** JSON leaves these unescaped, and kubectl's YAML parser refuses them or takes them for line breaks. */
const UNPRINTABLE = /[\x7F-\x9F\u2028\u2029\uFEFF\uFFFE\uFFFF]/g;

/** kubectl ends an unquoted scalar at `?` inside brackets, and other YAML 1.1 parsers read dates and `1:30`. */
const NEEDS_QUOTES = /[\n?]|^<<$|^[-+]?[\d_]+[-:]\d/;

/** Makes a node like those of a parsed tree, where every scalar is text and only its quotes tell its type. */
export function createNode(value: unknown): ParsedNode {
  const document = new Document(value, { aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      const text = String(node.value);
      const ambiguous = readPlain(text) !== text || NEEDS_QUOTES.test(text) || text.search(UNPRINTABLE) >= 0;
      node.type = typeof node.value === 'string' && ambiguous ? 'QUOTE_DOUBLE' : 'PLAIN';
      node.value = text;
    },
  });
  return document.contents as ParsedNode;
}

/** What stands before and after the root, such as `---` or a byte order mark, is copied and not printed. */
export function print(root: ParsedNode, { text }: Syntax): string {
  const isBlock = isMap(root) && !root.flow;
  const [start, end] = isBlock ? wholeLines(root, text) : root.range;
  const source = text.slice(start, end);
  for (const node of [root, isBlock ? root.items[0]?.key : undefined]) {
    if (node) Object.assign(node, { commentBefore: null, spaceBefore: false });
  }
  Object.assign(root, { anchor: undefined, tag: undefined }, !isBlock && { comment: null });

  const printed = isJson(source) ? toJson(root, /\n([ \t]+)"/.exec(source)?.[1]) : toYaml(root);
  const lineBreak = /\r?\n/.exec(text.slice(start))?.[0] ?? '\n';
  const body = isBlock ? printed : printed.trimEnd();
  return text.slice(0, start) + body.replace(/\r?\n/g, lineBreak) + text.slice(end);
}

/** Where a node's first line starts, after any byte order mark, and where its last line ends. */
function wholeLines({ range }: ParsedNode, text: string): [number, number] {
  const start = text.lastIndexOf('\n', range[0]) + 1 || Number(text.startsWith('\uFEFF'));
  return [start, text.indexOf('\n', range[2] - 1) + 1];
}

function toYaml(root: ParsedNode): string {
  // New fields are indented like the document's first map and first list.
  const usual: { map?: number; seq?: number } = {};
  visit(root, {
    Pair(_, pair, ancestors) {
      const { value } = pair;
      const kind = isMap(value) ? 'map' : 'seq';
      const isParsedBlock = isCollection(value) && value.range && !value.flow;
      const own = isParsedBlock ? indentOf(value) - indentOf(ancestors.at(-1)) : undefined;
      usual[kind] ??= own;
      // The library's header for a block scalar that starts with a space is `|2`, so it must be indented by 2.
      indentBy(pair, () => (isScalar(value) ? 2 : (own ?? usual[kind] ?? (isMap(value) ? 2 : 0))));
    },
  });
  const document = new Document(null, { schema: 'failsafe', customTags: (tags) => [spelling, ...tags] });
  document.contents = root;
  return document.toString({ flowCollectionPadding: false, lineWidth: 0 });
}

/** The library has one indentation for a whole document, and a rendered chart often mixes several. */
function indentBy(pair: Pair, columns: () => number): void {
  const print = pair.toString.bind(pair);
  pair.toString = (context, ...callbacks) => {
    const indentStep = ' '.repeat(columns() || 2);
    const own = context && {
      ...context,
      indentStep,
      options: { ...context.options, indentSeq: columns() > 0 },
    };
    return print(own, ...callbacks);
  };
}

/** Takes the place of the library's printer for scalars, except for blocks and for new text without quotes. */
const spelling: ScalarTag = {
  ...stringTag,
  stringify(node, context, ...callbacks) {
    const byLibrary = node.srcToken
      ? node.srcToken.type === 'block-scalar'
      : node.type === Scalar.PLAIN && node.value !== '';
    if (byLibrary) return stringifyString(node, context, ...callbacks);
    return spell(node).replace(/\n[ \t]*(?=[^ \t\r\n])/g, `\n${context.indent}`);
  },
};

/** A scalar as it was written, or as JSON writes it if it is new. */
function spell({ srcToken, type, value }: Scalar): string {
  if (srcToken && 'source' in srcToken) return srcToken.source;
  return type === Scalar.PLAIN ? String(value) : quote(value);
}

function quote(value: unknown): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value).replace(UNPRINTABLE, escape);
}

/** JSON.stringify would round big integers, and the library has no JSON layout. Without `step` it is one line. */
function toJson(node: unknown, step?: string, margin = '\n'): string {
  if (isScalar(node)) {
    const isNewText = !node.srcToken && readPlain(String(node.value)) === node.value;
    return isNewText ? quote(node.value) : spell(node);
  }
  const [outer, inner, colon] = step ? [margin, margin + step, ': '] : ['', '', ':'];
  const items = isMap(node)
    ? node.items.map(({ key, value }) => toJson(key) + colon + toJson(value, step, inner))
    : (isSeq(node) ? node.items : []).map((item) => toJson(item, step, inner));
  const inside = items.length > 0 ? inner + items.join(`,${inner}`) + outer : '';
  return isMap(node) ? `{${inside}}` : `[${inside}]`;
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** The column of a block collection's keys or dashes. */
function indentOf(node: unknown): number {
  const { srcToken } = node as ParsedNode;
  return srcToken && 'indent' in srcToken ? srcToken.indent : 0;
}
