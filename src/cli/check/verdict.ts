export interface Verdict {
  result: 'ok' | 'warning' | 'failed';
  /** What was found. */
  message: string;
  /** Replaces the check's own remedy, where this finding has a better one. */
  remedy?: string;
  /** Waiting will not change it. */
  settled?: boolean;
}

type Extras = Pick<Verdict, 'remedy' | 'settled'>;

export const ok = (message: string): Verdict => ({ result: 'ok', message });
export const warning = (message: string, extras?: Extras): Verdict => ({
  result: 'warning',
  message,
  ...extras,
});
export const failed = (message: string, extras?: Extras): Verdict => ({
  result: 'failed',
  message,
  ...extras,
});
