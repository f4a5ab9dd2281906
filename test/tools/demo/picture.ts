/** The timeline as an SVG. */
import { element, grid, picture, text } from '../../lab/svg.ts';
import { axis, AXIS_START, headline, safety, type Story } from './timeline.ts';

const WIDTH = 840;
const [LEFT, PLOT_LEFT, PLOT_RIGHT] = [20, 215, WIDTH - 20];
const LANE = 22;
const MOMENT = 18;

const heightOf = ({ moments }: Story): number => 56 + 2 * LANE + moments.length * MOMENT;

export function drawAsSvg(stories: Story[]): string {
  const { end, ticks } = axis(stories);
  const x = (at: number): number =>
    PLOT_LEFT + ((at - AXIS_START) / (end - AXIS_START)) * (PLOT_RIGHT - PLOT_LEFT);
  const writes = (kind: string, times: number[], y: number): string[] =>
    times
      .filter((at) => at >= AXIS_START && at <= end)
      .map((at) => element('rect', { class: kind, x: x(at) - 1.2, y: y + 3, width: 2.4, height: LANE - 6 }));

  function draw(story: Story, top: number): string[] {
    const [lanes, below] = [top + 48, top + 48 + 2 * LANE];
    const idle = x(story.gap.from);
    const labels = ticks.map((tick) => ({ x: x(tick), label: `${tick} s` }));
    const moments = story.moments.map(({ what, at }, i) => ({ what, at, y: below + 14 + i * MOMENT }));
    return [
      text(LEFT, top + 16, `${story.title}: ${headline(story)}`, { class: 'title' }),
      text(PLOT_RIGHT, top + 16, safety(story), { class: 'muted', 'text-anchor': 'end' }),
      ...grid(labels, top + 38, top + heightOf(story)),
      element('rect', {
        class: 'gap',
        x: idle,
        y: lanes,
        width: Math.max(0, x(story.gap.to) - idle),
        height: 2 * LANE,
      }),
      text(LEFT, lanes + 15, 'Old leader writes'),
      text(LEFT, lanes + LANE + 15, 'New leader writes'),
      ...writes('old', story.oldWrites, lanes),
      ...writes('good', story.newWrites, lanes + LANE),
      ...moments.flatMap(({ what, at, y }) => [
        text(LEFT, y + 4, what, { class: what === 'new leader' ? 'strong' : 'muted' }),
        text(PLOT_LEFT - 8, y + 4, `${at.toFixed(2)} s`, {
          class: what === 'new leader' ? 'strong' : 'muted',
          'text-anchor': 'end',
        }),
        element('line', { class: 'stem', x1: PLOT_LEFT, x2: x(at), y1: y, y2: y, 'stroke-dasharray': '1 4' }),
        element('circle', { class: what === 'new leader' ? 'good' : 'plain', cx: x(at), cy: y, r: 4 }),
      ]),
    ];
  }

  let top = 16;
  const shapes = stories.flatMap((story) => {
    const drawn = draw(story, top);
    top += heightOf(story) + 16;
    return drawn;
  });
  const legend = {
    old: 'accepted, old leader',
    good: 'accepted, new leader',
    gap: 'no working leader',
  };
  Object.entries(legend).forEach(([kind, words], i) => {
    shapes.push(element('rect', { class: kind, x: LEFT + i * 180, y: top, width: 12, height: 12 }));
    shapes.push(text(LEFT + i * 180 + 18, top + 11, words, { class: 'muted' }));
  });
  const title = stories.map((story) => `${story.title}: ${headline(story)}.`).join(' ');
  return picture(title, WIDTH, top + 28, shapes);
}
