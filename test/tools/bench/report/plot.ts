/** Every handover as a dot, on one logarithmic axis. */
import { element, grid, picture, text } from '../../../lab/svg.ts';
import { median } from '../statistics.ts';
import { seconds, type Results, type Series } from './report.ts';

const WIDTH = 840;
const [LEFT, PLOT_LEFT, PLOT_RIGHT] = [20, 250, WIDTH - 36];
const ROW = 20;
const TICKS = [0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300];
const [SHORTEST, LONGEST] = [0.03, 500];
const COLOURS = { product: 'good', alternative: 'plain', unsafe: 'bad' };

function x(value: number): number {
  const clamped = Math.min(LONGEST, Math.max(SHORTEST, value));
  return PLOT_LEFT + (Math.log(clamped / SHORTEST) / Math.log(LONGEST / SHORTEST)) * (PLOT_RIGHT - PLOT_LEFT);
}

function row({ name, kind, seconds: samples }: Series, y: number): string[] {
  const weight = { class: kind === 'product' ? 'strong' : 'muted' };
  const middle = median(samples);
  return [
    text(LEFT, y + 4, name, weight),
    text(PLOT_LEFT - 16, y + 4, seconds(middle), { ...weight, 'text-anchor': 'end' }),
    ...samples.map((value) =>
      element('circle', { class: COLOURS[kind], cx: x(value), cy: y, r: 4, opacity: 0.5 }),
    ),
    element('rect', { class: COLOURS[kind], x: x(middle) - 1, y: y - 8, width: 2, height: 16 }),
  ];
}

export function drawPlot(results: Results): string {
  const title = 'Handovers';
  const ticks = TICKS.map((tick) => ({ x: x(tick), label: `${tick} s` }));
  const shapes = [
    text(LEFT, 30, title, { class: 'title' }),
    text(PLOT_RIGHT, 30, 'A dot is one handover, a bar the median. Red had two writers. Log scale.', {
      class: 'muted',
      'text-anchor': 'end',
    }),
  ];
  let top = 62;
  for (const plot of Object.values(results).flatMap((report) => report.plot ?? [])) {
    const series = plot.series.filter((each) => each.seconds.length > 0);
    const bottom = top + 26 + series.length * ROW;
    shapes.push(
      text(LEFT, top, plot.title, { class: 'strong' }),
      ...grid(ticks, top + 18, bottom),
      ...series.flatMap((each, i) => row(each, top + 36 + i * ROW)),
    );
    top = bottom + 28;
  }
  return picture(title, WIDTH, top - 12, shapes);
}
