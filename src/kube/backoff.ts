import { ApiError } from './errors.ts';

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
