import type { Claim } from '../../holder/rules/claim.ts';
import type { Phase } from '../../model/phase.ts';
import type { Finding } from '../../model/reasons/index.ts';

/** Something that the machine has decided or done about one lock. The same report may come again at every look. */
export interface Report {
  /**
   * `not-fenced` is this replica's refusal of a shim's mark. The other replica may still raise the fence.
   * `withdrawn` comes just before the write that gives the lock back, which may fail or be overtaken.
   * `replaced` says that a leader's pod on a lost node was deleted, and `not-replaced` why it was not.
   */
  outcome:
    | 'released'
    | 'would-release'
    | 'not-released'
    | 'not-fenced'
    | 'withdrawn'
    | 'not-waiting'
    | 'replaced'
    | 'not-replaced'
    | 'fence-incomplete';
  claim: Claim;
  finding: Finding;
}

/** It is told, and is never asked, so no decision can rest on what has been reported. Neither call may throw. */
export interface Observer {
  onPhase(podUid: string, phase: Phase): void;
  onReport(report: Report): void;
}
