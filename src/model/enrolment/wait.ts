import type { Mode } from './settings.ts';

/** It outlasts OpenShift's poll of 57 s, and with the usual 30 s of grace it fits a spot notice of two minutes. */
export const DEFAULT_WAIT_SECONDS = 90;

/** How many seconds a pod waits if neither its annotation nor its target says. */
export function defaultWait(mode: Mode): number | undefined {
  return mode === 'enabled' ? DEFAULT_WAIT_SECONDS : undefined;
}

/** A longer wait would outlast a drain: cluster-autoscaler gives up on a node after ten minutes. */
export const MAX_WAIT_SECONDS = 600;

/** The seconds of a text such as `1m30s`. Undefined if it is malformed or out of range. */
export function parseWait(text: string): number | undefined {
  const [, minutes = 0, rest = 0] = /^(?:(\d+)m)?(?:(\d+)s)?$/.exec(text) ?? [];
  const seconds = Number(minutes) * 60 + Number(rest);
  return seconds >= 1 && seconds <= MAX_WAIT_SECONDS ? seconds : undefined;
}
