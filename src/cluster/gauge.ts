/**
 * Makes metrics with labels. Prometheus sees no increase in a series that first appears at 1, so each counter and
 * histogram must name the series that it can have, and those start at 0.
 */
import { Counter, Gauge, Histogram, type Registry } from 'prom-client';

export type Labels<Name extends string> = Record<Name, string>;

interface Options<Name extends string> {
  name: string;
  help: string;
  labelNames: readonly Name[];
  series: Labels<NoInfer<Name>>[];
}

export function zeroedCounter<Name extends string>(
  registry: Registry,
  { series, ...options }: Options<Name>,
): Counter<Name> {
  const counter = new Counter({ ...options, registers: [registry] });
  for (const labels of series) counter.inc(labels, 0);
  return counter;
}

export function zeroedHistogram<Name extends string>(
  registry: Registry,
  { series, ...options }: Options<Name> & { buckets: number[] },
): Histogram<Name> {
  const histogram = new Histogram({ ...options, registers: [registry] });
  for (const labels of series) histogram.zero(labels);
  return histogram;
}

/** Each way to choose one value for every label. */
export function combinations<Name extends string>(values: Record<Name, readonly string[]>): Labels<Name>[] {
  return Object.entries<readonly string[]>(values).reduce(
    (all, [name, choices]) => all.flatMap((labels) => choices.map((value) => ({ ...labels, [name]: value }))),
    [{}],
  ) as Labels<Name>[];
}

/** `read` runs at each scrape and gives every series. Of two with the same labels, the later one counts. */
export function gauge<Name extends string>(
  registry: Registry,
  options: Omit<Options<Name>, 'series'>,
  read: () => [Labels<Name>, number | boolean][],
): void {
  new Gauge<Name>({
    ...options,
    registers: [registry],
    collect() {
      this.reset();
      for (const [labels, value] of read()) this.set(labels, Number(value));
    },
  });
}
