import { isPair } from 'yaml';
import type { Fields } from '../../core/json.ts';
import { afterColon, type Collection, endOf, insertion, type Layout, type Splice } from './layout.ts';
import { flowLines, type Style } from './style.ts';
import type { Syntax } from './syntax.ts';

/** Edits collections in brackets and braces, which is all of JSON. */
export class FlowLayout implements Layout {
  readonly #syntax: Syntax;
  readonly #style: Style;

  constructor(syntax: Syntax, style: Style) {
    this.#syntax = syntax;
    this.#style = style;
  }

  insert(parent: Collection, index: number, added: Fields | unknown[]): Splice[] {
    const margin = this.#margin(parent);
    const gap = margin ?? (this.#style.json ? '' : ' ');
    const items = Array.isArray(added)
      ? added.map((item) => this.#write(item, margin))
      : Object.entries(added).map(([key, value]) => `${this.#write(key)}: ${this.#write(value, margin)}`);
    const text = items.join(`,${gap}`);
    if (index === 0) return [insertion(parent.range[0] + 1, margin ? `${gap}${text},` : `${text},${gap}`)];

    // A comment stays on the line of the item that it is about.
    const at = endOf(parent.items[index - 1]);
    const comment = /(,?)[ \t]+#[^\r\n]*/y;
    comment.lastIndex = at;
    const [tail, comma] = (margin ? comment.exec(this.#syntax.text) : null) ?? ['', ''];
    return [insertion(at, comma ? '' : ','), insertion(at + tail.length, gap + text + comma)];
  }

  replace(parent: Collection, index: number, value: unknown): Splice[] {
    const item = parent.items[index];
    const end = endOf(item);
    const colon = isPair(item) ? afterColon(item) : undefined;
    const start = colon ?? (item && !isPair(item) ? item.range[0] : end);
    const lead = isPair(item) ? (colon ? ' ' : ': ') : '';
    const margin = this.#margin(parent);
    const comments = this.#syntax.comments
      .filter(({ offset }) => offset >= start && offset < end)
      .map(({ offset, text }) => text + this.#syntax.lineBreak + this.#nextIndent(offset));
    return [{ start, end, text: lead + comments.join('') + this.#write(value, margin) }];
  }

  #write(value: unknown, margin?: string): string {
    return flowLines(value, this.#style, margin !== undefined).join(margin);
  }

  /** The line break and indentation before the first item, if that starts a line. */
  #margin({ range }: Collection): string | undefined {
    const opening = /[[{](?:[ \t]*(?:#[^\r\n]*)?\r?\n)+([ \t]*)/y;
    opening.lastIndex = range[0];
    const indent = opening.exec(this.#syntax.text)?.[1];
    return indent === undefined ? undefined : this.#syntax.lineBreak + indent;
  }

  /** Deep enough to go on with the collection that the offset is in. */
  #nextIndent(offset: number): string {
    const next = /\n([ \t]*)\S/g;
    next.lastIndex = offset;
    return `${next.exec(this.#syntax.text)?.[1] ?? ''} `;
  }
}
