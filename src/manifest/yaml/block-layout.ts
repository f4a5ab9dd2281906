import { isMap, isPair } from 'yaml';
import type { Fields } from '../../core/json.ts';
import {
  afterColon,
  type Collection,
  endOf,
  insertion,
  type Layout,
  type Splice,
  startOfLine,
} from './layout.ts';
import { blockLines, indentOf, type Style } from './style.ts';
import type { Syntax } from './syntax.ts';

/** Edits collections that are laid out by indentation. An insertion adds whole lines and changes none. */
export class BlockLayout implements Layout {
  readonly #syntax: Syntax;
  readonly #style: Style;

  constructor(syntax: Syntax, style: Style) {
    this.#syntax = syntax;
    this.#style = style;
  }

  insert(parent: Collection, index: number, added: Fields | unknown[]): Splice[] {
    const indent = indentOf(parent);
    // A comment level with a list's dashes may be level with the next key too, and then belongs to that.
    const at =
      index === 0
        ? this.#beforeComments(dashOf(parent, 0))
        : this.#afterComments(endOf(parent.items[index - 1]), isMap(parent) ? indent : indent + 1);
    return [insertion(at, this.#indented(blockLines(added, this.#style), indent))];
  }

  replace(parent: Collection, index: number, value: unknown): Splice[] {
    const item = parent.items[index];
    const start = isPair(item) ? (afterColon(item) ?? endOf(item)) : dashOf(parent, index) + 1;
    const end = this.#endOfLine(endOf(item));
    const comments = this.#syntax.comments
      .filter((c) => c.offset >= start && c.offset < end)
      .map((c) => c.text);

    // Written under a stand-in for the key or the dash that stays.
    const [first = '', ...rest] = blockLines(isPair(item) ? { k: value } : [value], this.#style);
    const head = [first.replace(/^(k:|-)/, ''), ...comments.slice(0, 1)].join(' ');
    const body = this.#indented([...comments.slice(1).map((text) => `  ${text}`), ...rest], indentOf(parent));
    return [{ start, end, text: head + this.#syntax.lineBreak + body }];
  }

  #indented(lines: string[], indent: number): string {
    return lines.map((line) => ' '.repeat(indent) + line + this.#syntax.lineBreak).join('');
  }

  /** A block scalar ends with its line break, and anything else before it. */
  #endOfLine(offset: number): number {
    return this.#syntax.text.indexOf('\n', offset - 1) + 1;
  }

  #afterComments(offset: number, minIndent: number): number {
    const comments = new RegExp(`(?: {${minIndent},}#[^\\n]*\\n)*`, 'y');
    const at = (comments.lastIndex = this.#endOfLine(offset));
    return at + (comments.exec(this.#syntax.text)?.[0].length ?? 0);
  }

  #beforeComments(offset: number): number {
    const { text } = this.#syntax;
    let at = startOfLine(text, offset);
    while (/^\s*#/.test(text.slice(startOfLine(text, at - 1), at))) at = startOfLine(text, at - 1);
    return at;
  }
}

function dashOf({ srcToken }: Collection, index: number): number {
  const before = srcToken?.items[index]?.start;
  const dash = before?.find(({ type }) => type === 'seq-item-ind');
  if (!dash) throw new RangeError('no such item');
  return dash.offset;
}
