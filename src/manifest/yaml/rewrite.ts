/**
 * Edits a document's text until it means the patched value. Printing the tree again would be less code, but
 * would respell what the user wrote. An alias stays wherever it still gives the right value, and is
 * written out where it does not: a change to an anchor must not reach the other places that use it.
 */
import { isDeepStrictEqual as same } from 'node:util';
import { isAlias, isMap, isSeq, type ParsedNode, type YAMLMap, type YAMLSeq } from 'yaml';
import { type Fields, isFields } from '../../core/json.ts';
import { ManifestError } from '../problem.ts';
import { BlockLayout } from './block-layout.ts';
import { isMerge, ManifestDocument, type ParsedPair } from './document.ts';
import type { Draft } from './draft.ts';
import { FlowLayout } from './flow-layout.ts';
import type { Collection, Layout, Splice } from './layout.ts';
import { styleOf } from './style.ts';

/** The result is read again, so that YAML of a form that the edits do not foresee cannot be damaged. */
export function rewrite(document: ManifestDocument, draft: Draft): string {
  try {
    const text = new Rewriter(document, draft).text();
    const check = new ManifestDocument({ text, firstLine: 1 });
    if (check.conflicts.size > 0 || !same(check.value, document.value))
      throw new Error('the meaning changed');
    return text;
  } catch (cause) {
    const message = 'this document cannot be edited safely. Write its pod with no `?` keys, tags or aliases';
    throw new ManifestError({ line: document.lineOf([]), message }, { cause });
  }
}

class Rewriter {
  readonly #document: ManifestDocument;
  readonly #draft: Draft;
  readonly #block: Layout;
  readonly #flow: Layout;
  readonly #splices: Splice[] = [];
  /** What each anchor that is kept will stand for. */
  readonly #anchors = new Map<ParsedNode, unknown>();

  constructor(document: ManifestDocument, draft: Draft) {
    const style = styleOf(document.syntax);
    this.#document = document;
    this.#draft = draft;
    this.#block = new BlockLayout(document.syntax, style);
    this.#flow = new FlowLayout(document.syntax, style);
  }

  text(): string {
    const { syntax, value } = this.#document;
    this.#edit(syntax.root, value);
    let [result, done] = ['', 0];
    // The sort is stable, so where collections end together the inner one's additions come first.
    for (const { start, end, text } of this.#splices.sort((a, b) => a.start - b.start)) {
      result += syntax.text.slice(done, start) + text;
      done = end;
    }
    return result + syntax.text.slice(done);
  }

  #visit(parent: Collection, index: number, node: ParsedNode | null, wanted: unknown): void {
    if (!this.#edit(node, wanted)) this.#splices.push(...this.#layout(parent).replace(parent, index, wanted));
    else if (node?.anchor) this.#anchors.set(node, wanted);
  }

  /** False if the node cannot be made to mean what is wanted, and must be replaced. */
  #edit(node: ParsedNode | null, wanted: unknown): boolean {
    if (isAlias(node)) return same(this.#anchors.get(this.#document.targetOf(node)), wanted);
    if (isMap(node) && node.items.length > 0) return isFields(wanted) && this.#editMap(node, wanted);
    if (isSeq(node) && node.items.length > 0) return Array.isArray(wanted) && this.#editList(node, wanted);
    return same(this.#document.read(node), wanted);
  }

  #editList(list: YAMLSeq.Parsed, wanted: unknown[]): boolean {
    if (wanted.filter((_, i) => !this.#draft.isAdded(wanted, i)).length !== list.items.length) return false;
    let index = 0;
    const added: unknown[] = [];
    wanted.forEach((value, i) => {
      if (this.#draft.isAdded(wanted, i)) return void added.push(value);
      this.#insert(list, index, added.splice(0));
      this.#visit(list, index, list.items[index++] ?? null, value);
    });
    this.#insert(list, index, added);
    return true;
  }

  #editMap(map: YAMLMap.Parsed, wanted: Fields): boolean {
    const keys = map.items.flatMap((pair) =>
      isMerge(pair) ? Object.keys(this.#inherited(pair)) : this.#document.keyOf(pair),
    );
    if (!keys.every((key) => Object.hasOwn(wanted, key))) return false;

    const written = new Map<string, unknown>();
    map.items.forEach((pair, index) => {
      if (isMerge(pair)) {
        const fields = this.#sharedChange(pair, wanted, written);
        if (!fields) this.#visit(map, index, pair.value, this.#document.read(pair.value));
        for (const [key, value] of Object.entries(fields ?? this.#inherited(pair))) written.set(key, value);
      } else {
        const key = this.#document.keyOf(pair);
        this.#visit(map, index, pair.value, wanted[key]);
        written.set(key, wanted[key]);
      }
    });
    // Last, and so after any `<<`, where every parser lets them override it.
    const missing = Object.entries(wanted).filter(([key, value]) => !same(written.get(key), value));
    this.#insert(map, map.items.length, Object.fromEntries(missing));
    return true;
  }

  /** The new fields of `<<: *anchor`, if this map may have them too. */
  #sharedChange({ value }: ParsedPair, wanted: Fields, written: Map<string, unknown>): Fields | undefined {
    const fields = isAlias(value) ? this.#anchors.get(this.#document.targetOf(value)) : undefined;
    if (!isFields(fields)) return undefined;
    const fits = (key: string): boolean =>
      written.has(key) ? same(written.get(key), fields[key]) : Object.hasOwn(wanted, key);
    return Object.keys(fields).every(fits) ? fields : undefined;
  }

  #inherited(pair: ParsedPair): Fields {
    return this.#document.merged(pair, this.#document.read(pair.value));
  }

  #insert(parent: Collection, index: number, added: Fields | unknown[]): void {
    if (Object.keys(added).length > 0)
      this.#splices.push(...this.#layout(parent).insert(parent, index, added));
  }

  #layout(parent: Collection): Layout {
    return parent.flow ? this.#flow : this.#block;
  }
}
