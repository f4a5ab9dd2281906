/**
 * The timings of a handover that depend on each other, in milliseconds. test/unit/model/timings.test.ts checks their
 * order, and that the shim has the same.
 */

/** The shim's time for the mark, the proof and the release. */
export const SHIM_BUDGET_MS = 1500;
/** How long the shim asks for an offer before it gives up. */
export const SHIM_PATIENCE_MS = 5000;

/** A write of the Fence that starts with less time left might land after its caller gave up. */
export const RAISE_LEAST_LEFT_MS = 200;
/** With less left of a mark, the fence might rise after the shim gave up. The pod would hold its lock and could not work. */
export const MARK_LEAST_LEFT_MS = 500;
/** A mark whose deadline is further off shows that its node's clock differs from ours. */
export const MARK_MOST_LEFT_MS = 2000;
/** After this time a mark is removed, whatever its deadline says. A shim that still wants an offer marks again. */
export const MARK_LIFE_MS = 3000;

/** The controller's time for raising and proving a fence. */
export const PROOF_MS = 3000;

/** The gate compares a successor's clock with the old leader's. The successor's may be ahead by this much. */
export const GATE_MARGIN_MS = 30_000;
/** client-go gives up a silent HTTP/2 connection after this long. Until then, the answer to a request can still come. */
export const LATEST_ANSWER_MS = 45_000;
/** The offer of a leader that drains is prolonged a step at a time, so that the gate opens soon if every replica stops. */
export const PROLONG_MS = 15_000;

/** A stopped app's time beyond its own grace period: it always gets 2 s after SIGTERM, and the shim needs a moment. */
export const OVERRUN_MS = 4000;

/** The API server honours a deleted pod's token for this long. */
export const TOKEN_OUTLIVES_POD_MS = 10_000;
/** How long a pod stays in the Fence, and keeps its finalizers, once it is gone. One that was deleted by force may still run. */
export const FENCE_OUTLIVES_POD_MS = 30_000;
/** How long a deleted pod is kept. Its last status is often the only evidence of its end, and cannot be read again. */
export const REMEMBER_POD_MS = 60_000;

/** A workload loses a pod to a lost node at most this often. Kubernetes would take longer. */
export const REPLACE_EVERY_MS = 300_000;
