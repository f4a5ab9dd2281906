/** Reads the body of a review, and bounds the memory and the time that all reviews take together. */
import type { IncomingMessage } from 'node:http';

/** A body up to this size cannot take much memory or time in any shape, and nearly every review is smaller. */
export const SMALL_BYTES = 64 * 2 ** 10;

/** Small and large reviews each get this much, so that neither kind crowds the other out. The largest review fits. */
const BYTES_IN_FLIGHT = 8 * 2 ** 20;

/** Parsing blocks the event loop. Pausing twice as long after each large review leaves two thirds of the time to others. */
const REST_PER_WORK = 2;

/** Counts the bytes that have arrived and are not parsed yet. A length that is only announced takes no room. */
export class ByteBudget {
  #held = 0;

  hasRoomFor(bytes: number): boolean {
    return this.#held + bytes <= BYTES_IN_FLIGHT;
  }

  add(bytes: number): void {
    this.#held += bytes;
  }
}

/** All routes share one, so that the limits hold for the whole process. */
export class Intake {
  readonly small = new ByteBudget();
  readonly large = new ByteBudget();
  readonly #waiting: (() => void)[] = [];
  #resting = false;

  /** Runs the work on a large review after the pause that follows the previous one. `work` must not throw. */
  inTurn(work: () => void): void {
    this.#waiting.push(work);
    if (!this.#resting) this.#next();
  }

  #next(): void {
    const work = this.#waiting.shift();
    this.#resting = work !== undefined;
    if (!work) return;
    const started = performance.now();
    work();
    setTimeout(() => this.#next(), (performance.now() - started) * REST_PER_WORK);
  }
}

/** Two objects of 3 MiB, the most that the API server takes, and 1 MiB for the envelope. */
const MAX_REVIEW_BYTES = 7 * 2 ** 20;

/** A pod with its managedFields is about 15 deep. */
const MAX_DEPTH = 100;

/**
 * Size alone does not bound memory: parsed, 7 MiB of `[{},{},...` take over 150 MB. A review that is all
 * environment variables has a value for every 12 bytes or so, which is 600,000.
 */
const MAX_VALUES = 750_000;

/** The API server writes a review's UID within this many bytes of its start. */
const HEAD_BYTES = 256;

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = Buffer.from('"\\,[]{}');

export type Body =
  | { state: 'parsed'; json: unknown }
  /** There was no room for it. Only its beginning is known, and the rest is thrown away as it arrives. */
  | { state: 'shed'; head: string }
  /** `cause` never quotes the body, since a pod's environment can hold secrets. */
  | { state: 'refused'; status: number; cause: string };

/**
 * Calls `use` once, unless the caller hangs up first. What `use` does with a large body before it returns counts
 * as that body's work, and it must not throw.
 */
export function readBody(request: IncomingMessage, intake: Intake, use: (body: Body) => void): void {
  const refusal = checkHeaders(request);
  if (refusal) {
    discard(request);
    use(refusal);
    return;
  }
  // The API server always gives the length. A body without one may turn out to be large.
  const announced = Number(request.headers['content-length'] ?? NaN);
  const budget = announced <= SMALL_BYTES ? intake.small : intake.large;
  const chunks: Buffer[] = [];
  let size = 0;
  const take = (): Buffer[] => {
    request.off('data', onData).off('end', onEnd).off('error', take);
    budget.add(-size);
    size = 0;
    return chunks.splice(0);
  };
  const onData = (chunk: Buffer): void => {
    chunks.push(chunk);
    size += chunk.length;
    budget.add(chunk.length);
    if (size > MAX_REVIEW_BYTES) {
      take();
      discard(request);
      use(TOO_LARGE);
    } else if (size >= HEAD_BYTES && !budget.hasRoomFor(announced > size ? announced - size : 0)) {
      discard(request);
      use({ state: 'shed', head: Buffer.concat(take(), HEAD_BYTES).toString() });
    }
  };
  const onEnd = (): void => {
    if (size <= SMALL_BYTES) use(parse(take()));
    else intake.inTurn(() => use(parse(take())));
  };
  request.on('data', onData).on('end', onEnd).on('error', take);
}

/**
 * Reads the rest, so that the caller is not cut off before it has read the answer. It yields after each chunk,
 * since Node would otherwise decrypt up to 2 MiB of every such connection before it got to a small review.
 */
function discard(request: IncomingMessage): void {
  request.on('data', () => {
    request.pause();
    setImmediate(() => request.resume());
  });
}

const refused = (status: number, cause: string): Body => ({ state: 'refused', status, cause });
const TOO_LARGE = refused(413, `the body is over ${MAX_REVIEW_BYTES} bytes`);

function checkHeaders({ headers }: IncomingMessage): Body | undefined {
  const { 'content-type': type = '', 'content-encoding': encoding = 'identity' } = headers;
  if (Number(headers['content-length']) > MAX_REVIEW_BYTES) return TOO_LARGE;
  if (!/^application\/json\s*(;|$)/i.test(type))
    return refused(400, 'the body is not of the type application/json');
  if (/;\s*charset=(?!"?utf-8\b)/i.test(type)) return refused(415, 'the body is not UTF-8');
  return encoding.toLowerCase() === 'identity' ? undefined : refused(415, 'the body is compressed');
}

function parse(chunks: Buffer[]): Body {
  const bytes = chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks);
  if (bytes.length > SMALL_BYTES && !isWithinLimits(bytes)) {
    return refused(413, `the body has over ${MAX_VALUES} values, or is nested over ${MAX_DEPTH} deep`);
  }
  try {
    return { state: 'parsed', json: JSON.parse(bytes.toString()) };
  } catch {
    return refused(400, 'the body is not JSON');
  }
}

function isWithinLimits(json: Buffer): boolean {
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
