/** What is drawn from a seed. Times are in seconds, and as short as the verdict's tolerances allow. */
import { Random } from '../chaos/random.ts';

/** What befalls the cluster. Each is an ending of its own, and may also meet a deletion. */
export const DISASTERS = ['api-outage', 'lost-node', 'node-returns'] as const;

/** What the operator does to the install while leaders hand over, or a disaster. */
export const ACTIONS = [
  'nothing',
  'restart',
  'scale-to-0',
  'uninstall',
  'rollback',
  'disable-pre-stop',
  'kubectl-delete',
  'drop-packets',
  ...DISASTERS,
] as const;
export type Action = (typeof ACTIONS)[number];

export const losesNode = (action: Action): boolean => action === 'lost-node' || action === 'node-returns';

/** Those that come with no warning to the app, or with too little. */
const UNANNOUNCED = ['forced-delete', 'crash-beside-proxy', 'crash-beside-worker'] as const;
export const ENDINGS = [
  ...(['delete', 'evict', 'rollout', 'renamed-lock', 'crash', 'failed-probe', 'frozen'] as const),
  ...UNANNOUNCED,
  'disaster',
] as const;
export const MODES = ['after-exit', 'pre-stop', 'enabled'] as const;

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
  ending: (typeof ENDINGS)[number];
  mode: (typeof MODES)[number];
  /** 0 for no annotation. */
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
export const deletes = (setUp: SetUp): boolean =>
  rollsOut(setUp) || ['delete', 'evict', 'forced-delete'].includes(setUp.ending);
export const waitOf = ({ mode, wait }: SetUp): number => wait || (mode === 'enabled' ? 90 : 0);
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

  const chance = (name: string, share: number): boolean => random.stream(name).between(0, 1) < share;

  const isDisaster = DISASTERS.some((disaster) => disaster === action);
  let ending: SetUp['ending'] = pick('ending', [
    ...(['delete', 'delete', 'delete', 'evict', 'evict', 'rollout', 'rollout', 'rollout'] as const),
    ...(['renamed-lock', 'crash', 'failed-probe', 'frozen'] as const),
  ]);
  if (isDisaster) ending = pick('disaster', ['disaster', 'disaster', 'disaster', 'delete']);
  else if (chance('unannounced', 0.25)) ending = pick('which unannounced', UNANNOUNCED);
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
  const releases = stops === 'releases' && !isDisaster && !/^(crash|frozen|forced)/.test(ending);
  const sidecars = ending.startsWith('crash-beside') ? 0 : pick('sidecars', [0, 0, 0, 0, 1, 1, 2]);
  // Nothing can be deleted during an outage.
  const earliest = isDisaster ? 1 : -3;

  return {
    seed,
    action,
    headStart: Math.round(random.stream('head start').between(earliest, 10) * 10) / 10,
    ending,
    mode: chance('label', isDisaster ? 0.6 : 0.3) ? 'enabled' : pick('mode', ['after-exit', 'pre-stop']),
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
    sidecars: Array.from({ length: sidecars }, (_, index) => ({
      native: pick(`native ${index}`, [false, true]),
      ignoresSigterm: pick(`ignores ${index}`, [false, true]),
      hook: pick(`hook ${index}`, ['none', 'none', 'sleep', 'http']),
    })),
    probes: isProbed && probes === 'none' ? 'liveness' : probes,
    strategy: pick('strategy', ['surge', 'surge', 'no-surge', 'recreate']),
    replicas: pick('replicas', [1, 2]),
    limited: chance('limited', 0.1),
  };
}

/** An action reaches the whole cluster, so the set-ups that run together share one. */
export function drawBatches(
  seed: string,
  count: number,
  size: number,
  actions: readonly Action[],
  endings: readonly SetUp['ending'][] = ENDINGS,
): SetUp[][] {
  const deck = new Random(seed).deal(actions);
  let number = 0;
  const next = (action: Action): SetUp => {
    for (let tries = 0; tries < 1000; tries++) {
      const setUp = draw(`${seed}/${action}/${number++}`);
      if (endings.includes(setUp.ending)) return setUp;
    }
    throw new RangeError(`None of these endings goes with ${action}: ${endings.join(', ')}`);
  };
  return Array.from({ length: Math.ceil(count / size) }, (_, batch) => {
    const action = deck.next().value;
    return Array.from({ length: Math.min(size, count - batch * size) }, () => next(action));
  });
}
