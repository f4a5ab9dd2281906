/** A longer wait would outlast a drain: cluster-autoscaler gives up on a node after ten minutes. */
export const MAX_WAIT_SECONDS = 600;

/** The seconds of a text such as `1m30s`. Undefined if it is malformed or out of range. */
export function parseWait(text: string): number | undefined {
  const [, minutes = 0, rest = 0] = /^(?:(\d+)m)?(?:(\d+)s)?$/.exec(text) ?? [];
  const seconds = Number(minutes) * 60 + Number(rest);
  return seconds >= 1 && seconds <= MAX_WAIT_SECONDS ? seconds : undefined;
}
