/** The text of one document, with its `---`. */
export interface Source {
  text: string;
  firstLine: number;
}

const BEFORE_MARKER = /(?<=\n)(?=\uFEFF?---(?:\s|$))(?<!(?:^|\n)\uFEFF?%YAML [\d.]+\r?\n)/;
const STRING_OR_BRACE = /"[^"\\]*(?:\\.[^"\\]*)*"?|\}\s*|\{/g;

/** Cuts a file where kubectl does: at `---`, and between JSON objects. The pieces add up to the file. */
export function splitDocuments(file: string): Source[] {
  let line = 1;
  return file
    .split(BEFORE_MARKER)
    .flatMap(splitJsonStream)
    .map((text) => {
      const firstLine = line;
      for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) line++;
      return { text, firstLine };
    });
}

/** `jq '.items[]'` writes one object after another. */
function splitJsonStream(text: string): string[] {
  if (!/^\s*\{\s*"/.test(text)) return [text];
  const pieces: string[] = [];
  let [start, depth] = [0, 0];
  for (const { 0: token, index } of text.matchAll(STRING_OR_BRACE)) {
    const end = index + token.length;
    if (token === '{') depth++;
    else if (token.startsWith('}') && --depth === 0) {
      if (text[end] !== '{') break;
      pieces.push(text.slice(start, end));
      start = end;
    }
  }
  return [...pieces, text.slice(start)];
}
