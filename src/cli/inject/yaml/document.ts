import { isDeepStrictEqual } from 'node:util';
import { type Alias, isAlias, isMap, isScalar, isSeq, type Pair, type ParsedNode, visit } from 'yaml';
import { type Fields, isFields, type Path } from '../../../model/json.ts';
import { ManifestError, type Problem } from '../problem.ts';
import { readScalar } from './scalars.ts';
import type { Source } from './split.ts';
import { MAX_DEPTH, parseSyntax, type Syntax, withHint } from './syntax.ts';

export type ParsedPair = Pair<ParsedNode, ParsedNode | null>;

/** Aliases of aliases can expand exponentially. Without aliases, a document has fewer values than characters. */
const MAX_VALUES_PER_CHARACTER = 20;
const MAX_VALUES = 2_000_000;

export function isMerge({ key }: ParsedPair): boolean {
  return (
    isScalar(key) && key.value === '<<' && (key.type === 'PLAIN' || Boolean(key.tag?.endsWith(':merge')))
  );
}

/**
 * One YAML or JSON document, read as kubectl reads it. The library's `toJS` would not do: it shares one object
 * among aliases, lets a map's own key win over a later `<<`, and names no line when it fails.
 */
export class ManifestDocument {
  readonly syntax: Syntax;
  /** Plain data. Aliases are expanded into copies, so a change in one place shows in no other. */
  readonly value: unknown;
  /** Keys that get two values. kubectl takes the last, and other tools the first, or neither. */
  readonly conflicts = new Map<ParsedNode, Problem>();
  readonly #targets = new Map<Alias, ParsedNode | undefined>();
  #budget = 0;

  constructor(source: Source) {
    this.syntax = parseSyntax(source);
    const anchors = new Map<string, ParsedNode>();
    visit(this.syntax.root, {
      Alias: (_, alias) => void this.#targets.set(alias, anchors.get(alias.source)),
      Value(_, node) {
        if (node.anchor) anchors.set(node.anchor, node as ParsedNode);
      },
    });
    this.value = this.read(this.syntax.root);
  }

  read(node: ParsedNode | null): unknown {
    this.#budget = Math.min(MAX_VALUES, this.syntax.text.length * MAX_VALUES_PER_CHARACTER);
    return this.#read(node, 0);
  }

  targetOf(alias: Alias.Parsed): ParsedNode {
    const target = this.#targets.get(alias);
    return target ?? this.#refuse(alias, `*${alias.source} has no anchor before it in this document`);
  }

  keyOf({ key }: ParsedPair): string {
    const node = isAlias(key) ? this.targetOf(key) : key;
    if (isScalar(node)) return String(readScalar(node));
    return this.#refuse(key, withHint('a key must not be a list or a map', this.syntax.text, key.range[0]));
  }

  /** The fields that the value of a merge key stands for. In a list of maps, the first wins. */
  merged(pair: ParsedPair, value: unknown): Fields {
    const maps: unknown[] = Array.isArray(value) ? value : [value];
    if (!maps.every(isFields)) return this.#refuse(pair.key, '<< takes a map, or a list of maps');
    return Object.fromEntries(maps.toReversed().flatMap((map) => Object.entries(map)));
  }

  /** The line of the field at this path. If the field is missing, it is the line of its nearest parent. */
  lineOf(path: Path): number {
    let node = this.syntax.root;
    let offset = node?.range[0] ?? 0;
    for (const step of path) {
      const pair = isMap(node) ? node.items.findLast((item) => this.keyOf(item) === step) : undefined;
      node = (isSeq(node) ? node.items[Number(step)] : pair?.value) ?? null;
      offset = (pair?.key ?? node)?.range[0] ?? offset;
    }
    return this.syntax.lineAt(offset);
  }

  #read(node: ParsedNode | null, depth: number): unknown {
    if (!node) return null;
    if (--this.#budget < 0) this.#refuse(node, 'aliases make the document too large');
    if (depth > MAX_DEPTH) this.#refuse(node, `aliases form a loop, or nest over ${MAX_DEPTH} deep`);
    if (isAlias(node)) return this.#read(this.targetOf(node), depth + 1);
    if (isSeq(node)) return node.items.map((item) => this.#read(item, depth + 1));
    return isMap(node) ? this.#readMap(node.items, depth + 1) : readScalar(node);
  }

  #readMap(pairs: ParsedPair[], depth: number): Fields {
    const fields = new Map<string, unknown>();
    const own = new Set<string>();
    const set = (pair: ParsedPair, key: string, value: unknown, remedy: string): void => {
      if (own.has(key) && !isDeepStrictEqual(fields.get(key), value)) {
        const message = `${JSON.stringify(key)} gets a second value here, and tools differ on which counts. ${remedy}`;
        this.conflicts.set(pair.key, { line: this.syntax.lineAt(pair.key.range[0]), message });
      }
      fields.set(key, value);
    };
    for (const pair of pairs) {
      const value = this.#read(pair.value, depth);
      if (isMerge(pair)) {
        const inherited = Object.entries(this.merged(pair, value));
        for (const [key, item] of inherited) set(pair, key, item, 'Put << first in its map');
      } else {
        const key = this.keyOf(pair);
        set(pair, key, value, 'Remove one');
        own.add(key);
      }
    }
    return Object.fromEntries(fields);
  }

  #refuse(node: ParsedNode, message: string): never {
    throw new ManifestError({ line: this.syntax.lineAt(node.range[0]), message });
  }
}
