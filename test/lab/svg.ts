/** Drawing, for the pictures in docs/. */

export type Attributes = Record<string, string | number>;

/** A picture has its own background, because the page's theme need not be the one that the browser reports. */
const STYLE = `
  svg { font: 13px -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif }
  text { fill: #1f2328 } .title { font-size: 15px; font-weight: 600 } .strong { font-weight: 600 }
  .card { fill: #fff; stroke: #d1d9e0 } .grid { stroke: #e3e8ed } .stem { stroke: #818b98 }
  .muted { fill: #59636e } .plain { fill: #818b98 } .old { fill: #0969da } .good { fill: #1a7f37 }
  .bad { fill: #cf222e } .gap { fill: #fff1c2 }
  @media (prefers-color-scheme: dark) {
    text { fill: #f0f6fc } .card { fill: #0d1117; stroke: #3d444d } .grid { stroke: #262c36 }
    .muted { fill: #9198a1 } .old { fill: #4493f8 } .good { fill: #3fb950 } .bad { fill: #f85149 }
    .gap { fill: #3f3113 }
  }`;

const escape = (words: string): string => words.replace(/[&<>"]/g, (sign) => `&#${sign.charCodeAt(0)};`);

export function element(name: string, attributes: Attributes, content = ''): string {
  const pairs = Object.entries(attributes).map(
    ([key, value]) => ` ${key}="${typeof value === 'number' ? +value.toFixed(1) : escape(value)}"`,
  );
  return `<${name}${pairs.join('')}${content ? `>${escape(content)}</${name}>` : '/>'}`;
}

export const text = (x: number, y: number, words: string, attributes: Attributes = {}): string =>
  element('text', { x, y, ...attributes }, words);

/** A vertical line for each tick, with its label on top. */
export const grid = (ticks: { x: number; label: string }[], top: number, bottom: number): string[] =>
  ticks.flatMap(({ x, label }) => [
    element('line', { class: 'grid', x1: x, x2: x, y1: top + 6, y2: bottom }),
    text(x, top, label, { class: 'muted', 'text-anchor': 'middle' }),
  ]);

export function picture(title: string, width: number, height: number, shapes: string[]): string {
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">`,
    element('title', {}, title),
    `<style>${STYLE}\n</style>`,
    element('rect', { class: 'card', x: 0.5, y: 0.5, width: width - 1, height: height - 1, rx: 6 }),
    ...shapes,
    '</svg>\n',
  ].join('\n');
}
