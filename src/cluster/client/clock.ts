import type { Instant } from '../../model/time.ts';

/**
 * Milliseconds on a clock that never steps. Every interval is measured on it: a wall clock that steps forward would
 * make a lock look expired, or a fenced pod long gone. Its readings mean nothing to another process, so `Date.now()`
 * is for comparing with a time that somebody else wrote, and for that alone.
 */
export function monotonicNow(): number {
  return performance.timeOrigin + performance.now();
}

/** This moment on both clocks, for a decision that needs both. */
export function instant(): Instant {
  return { monotonic: monotonicNow(), wall: Date.now() };
}
