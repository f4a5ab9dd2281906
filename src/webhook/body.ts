/** Reads the reviews of one route with express's JSON parser, and bounds the memory that they take together. */
import { promisify } from 'node:util';
import express, { type Request, type Response } from 'express';

export const MIB = 2 ** 20;

/** A review counts as at least this large, which also bounds their number. */
const LEAST_BYTES = 4096;
/** Only small reviews, of up to a 64th of a route's limit, may take the last of its room. Nearly all are that small. */
const SMALL_SHARE = 1 / 64;
const KEPT_FOR_SMALL = 2 * MIB;

/**
 * Size alone does not bound memory: parsed, 7 MiB of `[{},{},...` take over 150 MB. So each JSON value counts as at
 * least this many bytes. The largest pod, 3 MiB of environment variables, has about 260,000 values and still fits.
 */
const BYTES_PER_VALUE = 24;

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, OPEN_MAP] = Buffer.from('"\\,[{');

/** Why a body was not parsed. The message never quotes the body, since a pod's environment can hold secrets. */
export class Unread extends Error {
  readonly status: number;
  /** The beginning of a body for which there was no room. */
  readonly head: string | undefined;

  constructor(status: number, message: string, head?: Buffer) {
    super(message);
    this.status = status;
    this.head = head?.toString('utf8', 0, 256);
  }
}

/** Each route has its own, so that none crowds out another. */
export class Intake {
  readonly #maxBytes: number;
  /** What each review in flight counts as, in bytes. */
  readonly #sizes = new Map<object, number>();
  #total = 0;
  readonly #parse: (request: Request, response: Response) => Promise<void>;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
    const verify = (request: object, _response: object, body: Buffer, charset: string): void => {
      if (charset !== 'utf-8') throw new Unread(415, 'the body is not UTF-8');
      const size = Math.max(body.length, countValues(body) * BYTES_PER_VALUE);
      if (size > maxBytes + MIB) throw new Unread(413, 'the body has too many values');
      if (!this.#reserve(request, size)) throw noRoom(body);
    };
    this.#parse = promisify(express.json({ limit: maxBytes, inflate: false, verify }));
  }

  /** Gives what `use` makes of the parsed body, which counts as in flight until then. Throws Unread. */
  async read<T>(request: Request, response: Response, use: (json: unknown) => Promise<T>): Promise<T> {
    // The API server always gives the length. A body without one may turn out to be large.
    const announced = Number(request.headers['content-length'] ?? this.#maxBytes);
    if (announced > this.#maxBytes) throw new Unread(413, `the body is over ${this.#maxBytes} bytes`);
    if (!this.#reserve(request, announced)) throw noRoom(await headOf(request));
    try {
      await this.#parse(request, response).catch((error: unknown) => {
        if (error instanceof Unread) throw error;
        const { status = 400, type = 'unknown' } = error as { status?: number; type?: string };
        throw new Unread(status, `the body is not readable as JSON (${type})`);
      });
      return await use(request.body);
    } finally {
      this.#total -= this.#sizes.get(request) ?? 0;
      this.#sizes.delete(request);
    }
  }

  /** Counts the request with this size from now on, if there is room for that. */
  #reserve(request: object, bytes: number): boolean {
    const size = Math.max(bytes, LEAST_BYTES);
    const growth = size - (this.#sizes.get(request) ?? 0);
    const room = this.#maxBytes + MIB + (size <= this.#maxBytes * SMALL_SHARE ? KEPT_FOR_SMALL : 0);
    if (growth > 0 && this.#total + growth > room) return false;
    this.#total += growth;
    this.#sizes.set(request, size);
    return true;
  }
}

function noRoom(head: Buffer): Unread {
  return new Unread(503, 'too many reviews are in flight', head);
}

/** The first chunk, if there is one. The rest is thrown away as it arrives. */
function headOf(request: Request): Promise<Buffer> {
  return new Promise((resolve) => {
    const none = (): void => resolve(Buffer.alloc(0));
    request.once('data', resolve).once('end', none).once('close', none);
  });
}

function countValues(json: Buffer): number {
  let [values, inString] = [0, false];
  for (let i = 0; i < json.length; i++) {
    const byte = json[i];
    if (byte === BACKSLASH) i++;
    else if (byte === QUOTE) inString = !inString;
    else if (!inString && (byte === COMMA || byte === OPEN_LIST || byte === OPEN_MAP)) values++;
  }
  return values;
}
