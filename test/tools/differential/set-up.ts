/** What is drawn from a seed. Times are in seconds, and as short as the verdict's tolerances allow. */
import { Random } from '../chaos/random.ts';

/** What the operator does to the install while leaders hand over. */
export const ACTIONS = [
  'nothing',
  'restart',
  'scale-to-0',
  'uninstall',
  'rollback',
  'disable-pre-stop',
  'kubectl-delete',
  'drop-packets',
] as const;
export type Action = (typeof ACTIONS)[number];

export const RETRY_PERIOD = 1;
export const HOOK_SECONDS = 3;
/** The policy refuses a longer grace period: none of the apps' own, and every one with a wait added. */
export const GRACE_LIMIT = 15;

export interface Sidecar {
  native: boolean;
  ignoresSigterm: boolean;
  hook: 'none' | 'sleep' | 'http';
}

export interface SetUp {
  /** `<text>/<action>/<number>`. It decides all the rest. */
  seed: string;
  action: Action;
  /** How long before the action the ending begins. If negative, it begins after it. */
  headStart: number;
  ending: 'delete' | 'evict' | 'rollout' | 'renamed-lock' | 'crash' | 'failed-probe' | 'frozen';
  mode: 'after-exit' | 'pre-stop';
  /** 0 for none. */
  wait: number;
  stops: 'at-once' | 'drains' | 'stops-renewing' | 'ignores-sigterm' | 'releases';
  drain: number;
  grace: number;
  lease: number;
  lock: 'leases' | 'configmaps' | 'endpoints' | 'configmapsleases' | 'endpointsleases';
  hook: 'none' | 'sleep' | 'http' | 'exec';
  sidecars: Sidecar[];
  probes: 'none' | 'liveness' | 'all';
  strategy: 'surge' | 'no-surge' | 'recreate';
  replicas: number;
  /** Whether the policy on grace periods applies. */
  limited: boolean;
}

export const rollsOut = ({ ending }: SetUp): boolean => ending === 'rollout' || ending === 'renamed-lock';
export const hookSeconds = ({ hook }: Pick<SetUp, 'hook'>): number => (hook === 'none' ? 0 : HOOK_SECONDS);

export function actionOf(seed: string): Action | undefined {
  return ACTIONS.find((action) => action === seed.split('/').at(-2));
}

export function draw(seed: string): SetUp {
  const action = actionOf(seed);
  if (!action) throw new Error(`${seed} is not the seed of a set-up`);
  // A stream for each choice, so that a new one leaves the others of every seed as they were.
  const random = new Random(seed);
  const pick = <const T>(name: string, cards: readonly T[]): T => random.stream(name).pick(cards);

  const ending = pick('ending', [
    ...(['delete', 'delete', 'delete', 'evict', 'evict', 'rollout', 'rollout', 'rollout'] as const),
    ...(['renamed-lock', 'crash', 'failed-probe', 'frozen'] as const),
  ]);
  const stops = pick('stops', [
    'at-once',
    'drains',
    'stops-renewing',
    'ignores-sigterm',
    'releases',
    'releases',
  ]);
  const grace = pick('grace', [5, 12]);
  const hook = pick('hook', ['none', 'none', 'none', 'sleep', 'http', 'exec']);
  // A drain ends well before the SIGKILL or well after it. Otherwise a race would decide whether the app releases.
  const fits = grace - hookSeconds({ hook }) >= 9 ? grace - hookSeconds({ hook }) - 3 : 1;
  const drain = pick('drain', stops === 'releases' ? [0, fits, fits] : [fits, 40, 40]);
  const probes = pick('probes', ['none', 'none', 'liveness', 'all']);
  const isProbed = ending === 'failed-probe' || ending === 'frozen';
  const releases = stops === 'releases' && ending !== 'crash' && ending !== 'frozen';

  return {
    seed,
    action,
    headStart: Math.round(random.stream('head start').between(-3, 10) * 10) / 10,
    ending,
    mode: pick('mode', ['after-exit', 'pre-stop']),
    wait: pick('wait', [0, 25]),
    stops,
    drain: stops === 'at-once' || stops === 'ignores-sigterm' ? 0 : drain,
    grace,
    // A spoilt release shows only if expiry takes longer than the gap's tolerance.
    lease: releases ? 20 : pick('lease', [7, 10]),
    lock: pick('lock', [
      ...Array<'leases'>(8).fill('leases'),
      ...(['configmaps', 'endpoints', 'configmapsleases', 'endpointsleases'] as const),
    ]),
    hook,
    sidecars: Array.from({ length: pick('sidecars', [0, 0, 0, 0, 1, 1, 2]) }, (_, index) => ({
      native: pick(`native ${index}`, [false, true]),
      ignoresSigterm: pick(`ignores ${index}`, [false, true]),
      hook: pick(`hook ${index}`, ['none', 'none', 'sleep', 'http']),
    })),
    probes: isProbed && probes === 'none' ? 'liveness' : probes,
    strategy: pick('strategy', ['surge', 'surge', 'no-surge', 'recreate']),
    replicas: pick('replicas', [1, 2]),
    limited: random.stream('limited').between(0, 1) < 0.1,
  };
}

/** An action reaches the whole cluster, so the set-ups that run together share one. */
export function drawBatches(
  seed: string,
  count: number,
  size: number,
  actions: readonly Action[],
): SetUp[][] {
  const deck = new Random(seed).deal(actions);
  return Array.from({ length: Math.ceil(count / size) }, (_, batch) => {
    const action = deck.next().value;
    const first = batch * size;
    return Array.from({ length: Math.min(size, count - first) }, (_, n) =>
      draw(`${seed}/${action}/${first + n}`),
    );
  });
}
