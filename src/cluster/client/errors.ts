/** Failed calls to the API server, and how long to pause before trying again. */

/** A proxy may ask for any wait, and the controller would see no change in the cluster for that long. */
const LONGEST_RETRY_AFTER_MS = 60_000;

/** The API server's answer to a call that it did not carry out. */
export class ApiError extends Error {
  readonly status: number;
  /** The wait that the server asked for in Retry-After, or 0. */
  readonly retryAfterMs: number;

  constructor(status: number, message: string, retryAfterMs = 0) {
    super(message);
    this.status = status;
    this.retryAfterMs = retryAfterMs > 0 ? Math.min(retryAfterMs, LONGEST_RETRY_AFTER_MS) : 0;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** Undefined if the call failed with one of these statuses. */
export async function unless<T>(statuses: number[], call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (hasStatus(error, ...statuses)) return undefined;
    throw error;
  }
}

export interface Backoff {
  firstMs: number;
  longestMs: number;
}

/**
 * The pause after a failure that follows `failures` others. It doubles up to a limit, and is never shorter
 * than the API server asked. A random part keeps those who failed together from coming back together.
 */
export function pauseAfter(error: unknown, failures: number, { firstMs, longestMs }: Backoff): number {
  const own = Math.min(firstMs * 2 ** failures, longestMs);
  const asked = error instanceof ApiError ? error.retryAfterMs : 0;
  const spread = Math.max(own, asked) / 2;
  return Math.max(own / 2, asked) + Math.random() * spread;
}
