const DECIMAL: Record<string, number> = { n: -9, u: -6, m: -3, '': 0, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const BINARY = ['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];

/** A Kubernetes quantity as a number. NaN if there is none, or one that the API server will refuse. */
export function amountOf(quantity: string | number | undefined): number {
  const [, number, unit = ''] = /^([-+.\d]+(?:[eE][-+]?\d+)?)([a-zA-Z]*)$/.exec(String(quantity)) ?? [];
  const power = BINARY.indexOf(unit) + 1;
  return Number(number) * (power > 0 ? 1024 ** power : 10 ** (DECIMAL[unit] ?? NaN));
}
