/** Parsed JSON or YAML whose shape nobody has checked. */
export type Fields = Record<string, unknown>;
export type Path = readonly PropertyKey[];

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Undefined unless every step leads into a map. */
export function dig(value: unknown, path: Path): unknown {
  return path.reduce((node, step) => (isFields(node) ? node[String(step)] : undefined), value);
}
