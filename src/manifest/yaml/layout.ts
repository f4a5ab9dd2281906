import { isMap, isPair, isSeq, type ParsedNode, type YAMLMap, type YAMLSeq } from 'yaml';
import type { Fields } from '../../core/json.ts';
import type { ParsedPair } from './document.ts';

export type Collection = YAMLMap.Parsed | YAMLSeq.Parsed;

/** The characters from `start` up to `end` give way to `text`. */
export interface Splice {
  start: number;
  end: number;
  text: string;
}

/** The two edits there are. Block style and flow style each spell them in their own way. */
export interface Layout {
  /** Gives the item at `index` another value. */
  replace(parent: Collection, index: number, value: unknown): Splice[];
  /** Puts fields into a map, or items into a list, before the item at `index`. The parent is not empty. */
  insert(parent: Collection, index: number, added: Fields | unknown[]): Splice[];
}

export function insertion(at: number, text: string): Splice {
  return { start: at, end: at, text };
}

/** Just after an item's last character. The range of a block collection would include comments that follow. */
export function endOf(item: ParsedNode | ParsedPair | undefined): number {
  if (!item) throw new RangeError('no such item');
  if (isPair(item)) return endOf(item.value ?? item.key);
  return (isMap(item) || isSeq(item)) && !item.flow ? endOf(item.items.at(-1)) : item.range[1];
}

/** Just after a pair's colon. A key may stand alone, with none. */
export function afterColon({ srcToken }: ParsedPair): number | undefined {
  const colon = srcToken?.sep?.find(({ type }) => type === 'map-value-ind');
  return colon && colon.offset + 1;
}

export function startOfLine(text: string, offset: number): number {
  return offset > 0 ? text.lastIndexOf('\n', offset - 1) + 1 : 0;
}
