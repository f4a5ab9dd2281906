/** A longer wait is a proxy's whim, and would leave the controller blind for that long. */
const LONGEST_RETRY_AFTER_MS = 60_000;

/** The API server's answer to a call that it did not carry out. */
export class ApiError extends Error {
  readonly status: number;
  /** How long the server asked to be left alone, or 0. */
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
