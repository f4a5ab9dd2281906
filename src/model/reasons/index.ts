import { HANDOFF_REASONS, INJECTION_REASONS, OFFER_REASONS, STATUS_REASONS } from './codes.ts';

/** Every reason code, with its sentence. Warnings, Events, logs, metrics and the CLI all use this table. */
export const REASONS = {
  ...INJECTION_REASONS,
  ...HANDOFF_REASONS,
  ...OFFER_REASONS,
  ...STATUS_REASONS,
} as const;

export type Reason = keyof typeof REASONS;

export interface Finding {
  reason: Reason;
  /** What is particular to this case, such as a container's name. */
  detail?: string;
}

/** A value, or the reason why there is none. */
export type Result<T> = { type: 'found'; value: T } | { type: 'refused'; finding: Finding };

export function found<T>(value: T): Result<T> {
  return { type: 'found', value };
}

export function refused(reason: Reason, detail?: string): Result<never> {
  return { type: 'refused', finding: detail === undefined ? { reason } : { reason, detail } };
}

export function describe({ reason, detail }: Finding): string {
  return REASONS[reason] + (detail ? ` (${detail})` : '');
}

/** The sentence, and then the code to look up. */
export function explain(finding: Finding): string {
  return `${describe(finding)} [${finding.reason}]`;
}
