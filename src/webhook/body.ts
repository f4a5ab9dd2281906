import express, { type RequestHandler } from 'express';

/** Two objects of 3 MiB, the most that the API server takes, and 1 MiB for the envelope. */
const MAX_REVIEW_BYTES = 7 * 2 ** 20;

/** A pod with its managedFields is about 15 deep. */
const MAX_DEPTH = 100;

/**
 * Size alone does not bound memory: parsed, 7 MiB of `[{},{},...` take over 150 MB. A review that is all
 * environment variables has a value for every 12 bytes or so, which is 600,000.
 */
const MAX_VALUES = 750_000;

/** A body up to this size cannot take much memory in any shape, and nearly every review is smaller. */
const HARMLESS_BYTES = 64 * 2 ** 10;

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = Buffer.from('"\\,[]{}');

/** Parses a JSON body, or fails with an error whose `status` is 4xx. */
export function jsonBody(): RequestHandler {
  const parse: RequestHandler = express.json({ limit: MAX_REVIEW_BYTES, inflate: false, verify });
  return (request, response, next) => {
    // The parser would wait for the whole body before it refused it.
    if (Number(request.headers['content-length']) > MAX_REVIEW_BYTES) {
      next(refusal(413, `the body is over ${MAX_REVIEW_BYTES} bytes`));
    } else {
      parse(request, response, next);
    }
  };
}

function verify(_request: unknown, _response: unknown, body: Buffer, encoding: string): void {
  if (encoding !== 'utf-8') throw refusal(415, 'the body is not UTF-8');
  if (body.length > HARMLESS_BYTES && !isModest(body)) {
    throw refusal(413, `the body has over ${MAX_VALUES} values, or is nested over ${MAX_DEPTH} deep`);
  }
}

function refusal(status: number, message: string): Error {
  return Object.assign(new Error(message), { status });
}

function isModest(json: Buffer): boolean {
  let [depth, values, inString] = [0, 0, false];
  for (let i = 0; i < json.length; i++) {
    const byte = json[i];
    if (byte === BACKSLASH) i++;
    else if (byte === QUOTE) inString = !inString;
    else if (inString) continue;
    else if (byte === CLOSE_LIST || byte === CLOSE_MAP) depth--;
    else if (byte === COMMA) values++;
    else if (byte === OPEN_LIST || byte === OPEN_MAP) {
      values++;
      depth++;
    }
    if (depth > MAX_DEPTH || values > MAX_VALUES) return false;
  }
  return true;
}
