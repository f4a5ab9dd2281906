/** The ways to get a lock from a leader that stops: ours, and the alternatives. */
import type { ElectorOptions } from '../../../lab/index.ts';

export type Way =
  | 'none'
  | 'on-cancel'
  | 'clear'
  | 'after-exit'
  | 'pre-stop'
  | 'uuid'
  | 'enabled'
  | 'slow-teardown'
  | 'pre-stop-wait';

/** Longer than a successor sleeps at any of our timings. */
const annotations = { wait: '90s' };

export const WAYS: Record<Way, { name: string; options: ElectorOptions }> = {
  none: { name: 'No label', options: {} },
  'on-cancel': { name: 'ReleaseOnCancel', options: { flags: { 'release-on-cancel': true } } },
  clear: {
    name: 'preStop, no fence',
    options: {
      patch: ({ spec }) => {
        spec.containers[0].lifecycle = { preStop: { exec: { command: ['/elector', 'clear'] } } };
      },
    },
  },
  'after-exit': { name: 'after-exit', options: { mode: 'after-exit' } },
  'pre-stop': { name: 'pre-stop', options: { mode: 'pre-stop' } },
  uuid: { name: 'pre-stop, bare UUID', options: { mode: 'pre-stop', flags: { identity: '{uuid}' } } },
  enabled: { name: 'enabled', options: { mode: 'enabled' } },
  // The lab's CNI knows these pods by their name.
  'slow-teardown': { name: 'enabled, 1 s CNI teardown', options: { mode: 'enabled', name: 'slow-teardown' } },
  'pre-stop-wait': { name: 'pre-stop with wait', options: { mode: 'pre-stop', annotations } },
};

export const isOurs = (way: Way): boolean => WAYS[way].options.mode !== undefined;
export const waits = (way: Way): boolean =>
  WAYS[way].options.mode === 'enabled' || WAYS[way].options.annotations?.wait !== undefined;
export const isHooked = (way: Way): boolean => WAYS[way].options.mode === 'pre-stop' || waits(way);
