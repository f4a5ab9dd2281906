/** Reads Prometheus's text format. */

export interface Sample {
  name: string;
  labels: Record<string, string>;
  value: number;
}

export interface Metrics {
  samples: Sample[];
  /** The total of the samples that have this name and at least these labels. */
  sum: (name: string, labels?: Record<string, string>) => number;
}

export function parseMetrics(page: string): Metrics {
  const samples = [...page.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(
    ([, name = '', labels = '', value]) => ({
      name,
      labels: Object.fromEntries(
        [...labels.matchAll(/(\w+)="((?:\\.|[^"\\])*)"/g)].map((pair) => pair.slice(1)),
      ),
      value: Number(value),
    }),
  );
  const sum: Metrics['sum'] = (name, labels = {}) =>
    samples
      .filter((sample) => sample.name === name)
      .filter((sample) => Object.entries(labels).every(([key, value]) => sample.labels[key] === value))
      .reduce((total, sample) => total + sample.value, 0);
  return { samples, sum };
}
