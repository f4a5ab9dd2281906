import { isUtf8 } from 'node:buffer';

/** Release manifests that carry large CRDs reach several MiB. */
export const MAX_INPUT_MIB = 16;

/** The whole input as text, with its byte order mark if it has one. */
export async function readInput(stream: AsyncIterable<Buffer>): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > MAX_INPUT_MIB * 2 ** 20) throw new Error(`it is over ${MAX_INPUT_MIB} MiB. Split it`);
    chunks.push(chunk);
  }
  const bytes = Buffer.concat(chunks);
  if (!isUtf8(bytes)) throw new Error('it is not UTF-8 text. Save it as UTF-8');
  return bytes.toString();
}
