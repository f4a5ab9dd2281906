/**
 * Edits a document's tree until it means the patched value, and prints it. The library's own `setIn` is not
 * enough, because a change to an anchor must not reach the other places that use it. An alias stays wherever it
 * still gives the right value, and is written out where it does not.
 */
import { isDeepStrictEqual as same } from 'node:util';
import {
  type Alias,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  type ParsedNode,
  visit,
  type YAMLMap,
  type YAMLSeq,
} from 'yaml';
import { type Fields, isFields } from '../../../model/json.ts';
import { ManifestError } from '../problem.ts';
import { isMerge, ManifestDocument, type ParsedPair } from './document.ts';
import type { Draft } from './draft.ts';
import { createNode, print } from './print.ts';

/** The result is read again, and refused if it has another meaning or lacks a comment. This uses up `document`. */
export function rewrite(document: ManifestDocument, draft: Draft): string {
  const { syntax, value } = document;
  const line = document.lineOf([]);
  try {
    const text = print(new Editor(document, draft).update(syntax.root, value), syntax);
    const check = new ManifestDocument({ text, firstLine: 1 });
    if (check.conflicts.size > 0 || !same(check.value, value)) throw new Error('the meaning changed');
    if (!same(check.syntax.comments.toSorted(), syntax.comments.toSorted()))
      throw new Error('a comment changed');
    return text;
  } catch (cause) {
    const message = 'this document cannot be edited safely. Write its pod with no `?` keys, tags or aliases';
    throw new ManifestError({ line, message }, { cause });
  }
}

/** It works in the order of the text, so an anchor has its final value by the time an alias to it is checked. */
class Editor {
  readonly #document: ManifestDocument;
  readonly #draft: Draft;
  /** Nodes that were replaced. An alias to one of them has lost its anchor. */
  readonly #removed = new Set<unknown>();

  constructor(document: ManifestDocument, draft: Draft) {
    this.#document = document;
    this.#draft = draft;
  }

  /** Gives the node itself, edited in place, or else a new node that has the old one's comments. */
  update(node: ParsedNode | null, wanted: unknown): ParsedNode {
    return node && this.#edit(node, wanted) ? node : this.#replace(node, wanted);
  }

  /** False if the node cannot be made to mean what is wanted. */
  #edit(node: ParsedNode, wanted: unknown): boolean {
    if (isMap(node) && node.items.length > 0) return isFields(wanted) && this.#editMap(node, wanted);
    if (isSeq(node) && node.items.length > 0) return Array.isArray(wanted) && this.#editList(node, wanted);
    return !this.#lostAnchor(node) && same(this.#document.read(node), wanted);
  }

  #editList(list: YAMLSeq.Parsed, wanted: unknown[]): boolean {
    const isAdded = (index: number): boolean => this.#draft.isAdded(wanted, index);
    if (wanted.filter((_, i) => !isAdded(i)).length !== list.items.length) return false;
    const old = list.items.values();
    list.items = wanted.map((value, i) => this.update(isAdded(i) ? null : (old.next().value ?? null), value));
    return true;
  }

  #editMap(map: YAMLMap.Parsed, wanted: Fields): boolean {
    const own = new Set(map.items.filter((pair) => !isMerge(pair)).map((pair) => this.#document.keyOf(pair)));
    if (![...own].every((key) => Object.hasOwn(wanted, key))) return false;

    const written = new Map<string, unknown>();
    for (const pair of map.items) {
      if (isMerge(pair)) {
        for (const [key, value] of this.#inherit(pair, wanted, written)) written.set(key, value);
      } else {
        const key = this.#document.keyOf(pair);
        pair.value = this.update(pair.value, wanted[key]);
        written.set(key, wanted[key]);
      }
    }
    // New keys go last. That puts them after any `<<`, where every parser lets them override it.
    const missing = Object.entries(wanted).filter(([key, value]) => !same(written.get(key), value));
    if (missing.length > 0) map.items.push(...(createNode(new Map(missing)) as YAMLMap.Parsed).items);
    return true;
  }

  /** Gives the fields that a `<<` brings in. It is written out if its anchor has gained what this map must not have. */
  #inherit(pair: ParsedPair, wanted: Fields, written: Map<string, unknown>): [string, unknown][] {
    const fields = Object.entries(this.#document.merged(pair, this.#document.read(pair.value)));
    const fitting = fields.filter(([key, value]) =>
      written.has(key) ? same(written.get(key), value) : Object.hasOwn(wanted, key),
    );
    if (fitting.length === fields.length && !this.#lostAnchor(pair.value)) return fields;
    const kept = fitting.filter(([key, value]) => same(wanted[key], value));
    pair.value = this.#replace(pair.value, new Map(kept));
    return kept;
  }

  #lostAnchor(node: ParsedNode | null): boolean {
    let lost = false;
    visit(node, (_, item) => {
      lost ||= isAlias(item) && this.#removed.has(this.#document.targetOf(item as Alias.Parsed));
    });
    return lost;
  }

  #replace(old: ParsedNode | null, wanted: unknown): ParsedNode {
    visit(old, (_, item) => void this.#removed.add(item));
    const node = createNode(wanted);
    node.spaceBefore = old?.spaceBefore;
    if (isScalar(node) && !isCollection(old)) {
      return Object.assign(node, { commentBefore: old?.commentBefore, comment: old?.comment });
    }
    return Object.assign(node, { commentBefore: commentsOf(old).join('\n') });
  }
}

function commentsOf(item: unknown): string[] {
  if (isPair(item)) return [item.key, item.value].flatMap(commentsOf);
  if (!isNode(item)) return [];
  const inner = isCollection(item) ? item.items.flatMap(commentsOf) : [];
  return [item.commentBefore ?? '', ...inner, item.comment ?? ''].filter(Boolean);
}
