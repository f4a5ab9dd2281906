/** Anyone who can write a Lease chooses its holder string, so text from the cluster passes through here. */

const UNPRINTABLE = /[\p{C}\p{Zl}\p{Zp}]/gu;

function escape(character: string): string {
  return character.replaceAll(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** One line that cannot move the cursor, set a colour or reorder text. */
export function printable(text: string): string {
  return text.replaceAll(UNPRINTABLE, escape);
}

/** JSON.stringify leaves C1 controls as they are, and terminals obey those too. */
export function printableJson(value: unknown): string {
  return JSON.stringify(value, undefined, 2).split('\n').map(printable).join('\n');
}

/** A command for a POSIX shell, in which every word stays one word. */
export function shellCommand(words: string[]): string {
  return words
    .map((word) => (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`))
    .join(' ');
}

/** Printable lines, broken between words. The first starts with `prefix`, and the rest line up with it. */
export function paragraph(prefix: string, text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of printable(text).split(' ')) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + 1 + word.length <= width) lines.splice(-1, 1, `${last} ${word}`);
    else lines.push((last === undefined ? prefix : ' '.repeat(prefix.length)) + word);
  }
  return lines;
}

/** The first few, and how many more there are. */
export function some(items: string[], limit = 3): string {
  const rest = items.length - limit;
  return items.slice(0, limit).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

/** Unlimited in a pipe, where whole lines serve grep better. */
export function terminalWidth(): number {
  return Number(process.env.COLUMNS) || process.stdout.columns || Infinity;
}
