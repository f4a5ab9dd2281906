import { ManifestError } from '../problem.ts';

/** The text of one document, with its `---`. */
export interface Source {
  text: string;
  firstLine: number;
}

const BEFORE_MARKER = /(?<=\n)(?=\uFEFF?---(?:\s|$))(?<!(?:^|\n)\uFEFF?%YAML [\d.]+\r?\n)/;
// kubectl parses what follows a `---` between documents on its own, so a byte order mark may stand there.
const BEFORE_BOM = /(?=\uFEFF)(?<=\n---(?:[ \t].*)?\r?\n)/;
const BOUNDARY = new RegExp(`${BEFORE_MARKER.source}|${BEFORE_BOM.source}`);
// This matches single marks. A pattern for a whole JSON string would overflow the stack on a long one.
const JSON_MARK = /\\.|["{]|\}\s*/g;

/** An empty document is only four bytes of input, but parsing it takes far more time and memory. */
const MAX_DOCUMENTS = 50_000;

/** Cuts a file where kubectl does: at `---`, and between JSON objects. The pieces add up to the file. */
export function splitDocuments(file: string): Source[] {
  let line = 1;
  return file
    .split(BOUNDARY)
    .flatMap(splitJsonStream)
    .map((text, index) => {
      if (index >= MAX_DOCUMENTS) {
        throw new ManifestError({ line, message: `the file has over ${MAX_DOCUMENTS} documents. Split it` });
      }
      const firstLine = line;
      for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) line++;
      return { text, firstLine };
    });
}

/** `jq '.items[]'` writes one object after another. */
function splitJsonStream(text: string): string[] {
  if (!/^\s*\{\s*"/.test(text)) return [text];
  const pieces: string[] = [];
  let [start, depth, inString] = [0, 0, false];
  for (const { 0: token, index } of text.matchAll(JSON_MARK)) {
    const end = index + token.length;
    if (token === '"') inString = !inString;
    else if (inString) continue;
    else if (token === '{') depth++;
    else if (token.startsWith('}') && --depth === 0) {
      if (text[end] !== '{') break;
      pieces.push(text.slice(start, end));
      start = end;
    }
  }
  return [...pieces, text.slice(start)];
}
