/** The ways to get a lock from a leader that stops: ours, and the alternatives. */
import type { ElectorOptions } from '../../lab/index.ts';

export type Way = 'none' | 'on-cancel' | 'clear' | 'after-exit' | 'pre-stop';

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
};
