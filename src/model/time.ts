/** An RFC 3339 time as epoch milliseconds. */
export function parseTime(text: unknown): number | undefined {
  if (typeof text !== 'string' || !/^\d{4}-\d\d-\d\d[T ].+(Z|[+-]\d\d:\d\d)$/.test(text)) return undefined;
  const time = Date.parse(text);
  return Number.isNaN(time) ? undefined : time;
}

/** With the six fractional digits that the API wants in a Lease. */
export function formatMicroTime(time: number): string {
  return new Date(time).toISOString().replace('Z', '000Z');
}

/** One moment. What this process saw is timed by `monotonic`, and what others wrote is compared with `wall`. */
export interface Instant {
  monotonic: number;
  wall: number;
}

/** A time that somebody else wrote, on the monotonic clock. */
export function toMonotonic(time: number, { monotonic, wall }: Instant): number {
  return time - wall + monotonic;
}
