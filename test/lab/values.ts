import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { ROOT, type Json } from './settings.ts';

const isMap = (value: Json): boolean => value?.constructor === Object;

/** Maps are merged and lists joined. Two files that set one value differently cannot share an install. */
export function mergeValues(a: Json, b: Json, where = 'values'): Json {
  if (a === undefined || b === undefined || a === b) return a ?? b;
  if (Array.isArray(a) && Array.isArray(b)) return [...new Set([...a, ...b])];
  if (!isMap(a) || !isMap(b)) throw new Error(`Two values files disagree on ${where}`);
  const keys = Object.keys({ ...a, ...b });
  return Object.fromEntries(keys.map((key) => [key, mergeValues(a[key], b[key], `${where}.${key}`)]));
}

/** The chart's values for a suite: all of its `*.values.yaml` files together. */
export function suiteValues(suite: string): Json {
  return globSync(join(ROOT, 'test', suite, '**/*.values.yaml'))
    .sort()
    .reduce((all, file) => mergeValues(all, parse(readFileSync(file, 'utf8')) ?? {}), {});
}
