/** Mock timers, with a monotonic clock that follows them from another origin. */
import { at } from './fixtures.ts';

/** Gives a function that steps the wall clock alone, by so many seconds either way. */
export function mockClocks(t, { apis = ['Date'], now = at(100) } = {}) {
  t.mock.timers.enable({ apis, now });
  const timersNow = Date.now.bind(Date);
  // Whole milliseconds on the monotonic clock keep intervals exact.
  const origin = now - 5000 + (performance.timeOrigin % 1);
  let stepMs = 0;
  t.mock.method(performance, 'now', () => timersNow() - origin);
  t.mock.method(Date, 'now', () => timersNow() + stepMs);
  return (seconds) => (stepMs += seconds * 1000);
}
