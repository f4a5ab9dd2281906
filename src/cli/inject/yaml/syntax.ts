/** Parses one document into the `yaml` library's tree, within limits, and with errors that name a line. */
import { Composer, CST, Lexer, LineCounter, type ParsedNode, Parser } from 'yaml';
import { ManifestError } from '../problem.ts';
import type { Source } from './split.ts';

/** A pod is nested about 15 levels deep, and the schema of a large CRD about 50. */
export const MAX_DEPTH = 200;

/** Memory grows with tokens, not with bytes. The largest object that the API server takes has about 600,000. */
const MAX_TOKENS = 2_000_000;

export const STRAY_BOM =
  'The line starts with a byte order mark (BOM), which kubectl takes for text there: remove it';

/** The parser only names the rule that a line breaks. These are the usual causes. */
const HINTS: [RegExp, string][] = [
  [/\{\{/, 'If this is a template, render it first'],
  [/\u00A0/, 'The line has a no-break space: type a plain one'],
  [/^\uFEFF/, STRAY_BOM],
  [/^\s*```/, 'Remove the Markdown fence'],
  [/^\s*\/\//, 'Neither YAML nor JSON has // comments'],
];

/** The tree of one document, and the text that it came from. */
export interface Syntax {
  /** Always ends with a line break, as it does when kubectl parses it. */
  text: string;
  root: ParsedNode | null;
  comments: string[];
  lineAt(offset: number): number;
}

export function parseSyntax(source: Source): Syntax {
  refuseLoneCr(source);
  const lineBreak = /\r?\n/.exec(source.text)?.[0] ?? '\n';
  const text = source.text.endsWith('\n') ? source.text : source.text + lineBreak;
  const lines = new LineCounter();
  lines.addNewLine(0);
  const lineAt = (offset: number): number =>
    source.firstLine - 1 + lines.linePos(Math.min(offset, text.length - 1)).line;
  const syntax: Syntax = { text, root: null, comments: [], lineAt };

  // Scalars, merge keys and repeated keys are left to ManifestDocument, which follows kubectl.
  const composer = new Composer({
    schema: 'failsafe',
    merge: false,
    resolveKnownTags: false,
    uniqueKeys: false,
    keepSourceTokens: true,
  });
  const [document, second] = composer.compose(
    tokens(syntax, new Parser(lines.addNewLine)),
    true,
    text.length,
  );
  const [error] = document?.errors ?? [];
  if (error)
    throw new ManifestError({
      line: lineAt(error.pos[0]),
      message: withHint(error.message, text, error.pos[0]),
    });
  if (second) {
    throw new ManifestError({ line: lineAt(second.range[0]), message: 'a document must start with ---' });
  }
  return { ...syntax, root: document?.contents ?? null };
}

export function withHint(message: string, text: string, offset: number): string {
  const line = text.slice(text.slice(0, offset).lastIndexOf('\n') + 1, text.indexOf('\n', offset));
  const [, hint] = HINTS.find(([pattern]) => pattern.test(line)) ?? [];
  return hint ? `${message}. ${hint}` : message;
}

/** Feeds the parser one token at a time, to stop at a limit and to collect the comments. */
function* tokens(syntax: Syntax, parser: Parser): Generator<CST.Token> {
  const refuse = (message: string): Error =>
    new ManifestError({ line: syntax.lineAt(parser.offset), message });
  let [count, previous] = [0, ''];
  for (const text of new Lexer().lex(syntax.text)) {
    if (++count > MAX_TOKENS) throw refuse(`the document has over ${MAX_TOKENS} tokens. Split it`);
    if (parser.stack.length > MAX_DEPTH) throw refuse(`the document is nested over ${MAX_DEPTH} deep`);
    if (text.startsWith('#') && previous !== CST.SCALAR) syntax.comments.push(text.trimEnd());
    previous = text;
    yield* parser.next(text);
  }
  yield* parser.end();
}

/** kubectl takes a lone CR for a line break. This parser does not, and could read the whole file as one comment. */
function refuseLoneCr({ text, firstLine }: Source): void {
  const at = text.search(/\r(?!\n)/);
  if (at < 0) return;
  const line = firstLine + text.slice(0, at).split('\n').length - 1;
  throw new ManifestError({ line, message: 'a line ends in CR alone. Save the file with LF or CRLF' });
}
