/** The timeline as text. The signs differ, so it needs no colour. */
import { styleText } from 'node:util';
import { axis, AXIS_START, headline, safety, type Story } from './timeline.ts';

const NAME_WIDTH = 20;
const TIME_WIDTH = 8;
const MARGIN = 2 + NAME_WIDTH + TIME_WIDTH + 1;
/** With more, a cell would be shorter than the gap between two writes. */
const MOST_CELLS = 80;
const FEWEST_CELLS = 24;

const COLOURS = { '▓': 'blue', '█': 'green', '·': 'dim' } as const;
const paint = (signs: string): string =>
  signs.replace(/([▓█·])\1*/g, (run, sign: keyof typeof COLOURS) => styleText(COLOURS[sign], run));

const row = (name: string, time: string, signs: string): string =>
  `  ${name.padEnd(NAME_WIDTH)}${time.padStart(TIME_WIDTH)} ${paint(signs.trimEnd())}`.trimEnd();

export function drawInTerminal(stories: Story[], columns: number): string {
  const { end, ticks } = axis(stories);
  const width = Math.max(FEWEST_CELLS, Math.min(MOST_CELLS, columns - MARGIN - 1));
  const cell = (at: number): number => Math.round(((at - AXIS_START) / (end - AXIS_START)) * (width - 1));
  const lane = (background: string, ...layers: [sign: string, times: number[]][]): string => {
    const cells = Array<string>(width).fill(background);
    for (const [sign, times] of layers) for (const i of times.map(cell)) if (i in cells) cells[i] = sign;
    return cells.join('');
  };
  const labels = ticks.reduce((line, tick) => `${line.padEnd(cell(tick))}${tick}s`, '');

  const draw = (story: Story): string[] => [
    `${styleText('bold', story.title)}: ${styleText(['bold', 'yellow'], headline(story))}`,
    row('old leader writes', '', lane(' ', ['▓', story.oldWrites])),
    row('new leader writes', '', lane(' ', ['█', story.newWrites])),
    ...story.moments.map(({ what, at }) =>
      row(what, `${at.toFixed(2)} s`, `${'·'.repeat(Math.max(0, cell(at)))}●`),
    ),
    `  ${styleText(story.overlaps > 0 ? 'red' : 'dim', safety(story))}`,
    '',
  ];
  return [
    row('', '', labels),
    row('since the restart', '', lane('─', ['┴', ticks])),
    ...stories.flatMap(draw),
    `  ${paint('▓ █')} accepted by the API server`,
  ].join('\n');
}
