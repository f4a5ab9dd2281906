/** Tried in this order, on the value in lower case. The chart gets a generated copy, and CEL has no edit distance. */
export const MODE_LOOKALIKES = [
  ['after-exit', '^af|^post|exit$'],
  ['pre-stop', '^pre|^p.{1,3}stop$'],
  ['observe', '^ob|serve$'],
  ['disabled', '^dis|^(off|false|no|none)$'],
  ['enabled', '^en|^(on|true|yes|auto)$'],
] as const;

/** What a mistyped value of the label was likely meant to be. */
export function nearestMode(value: string): string | undefined {
  return MODE_LOOKALIKES.find(([, pattern]) => new RegExp(pattern).test(value.toLowerCase()))?.[0];
}
