/*
 * The lead shim. What its Leader says may be of any age, so it may offer, withdraw or return at any time, also with
 * the offer left standing, as after `stop`. It may die at any step, and start again as the hook of another kill.
 */

#ifdef NO_GATE_PROOF
#define gate_refuses_probe true
#else
#define gate_refuses_probe gate_installed
#endif

#ifdef NO_OFFER_GUARD
#define guard_holds true
#else
#define guard_holds is_current(me)
#endif

proctype Shim(byte me) {
  bool offering;
  do
  :: d_step {
       gate_refuses_probe && is_old_leaders(lock.holder) && lock.stamp == lock.holder -> note_version(me);
       offering = true
     }
  :: d_step {
       offering && guard_holds && fence_may_admit -> lock.holder = NOBODY;
       lock.labelled = true;
       new_version();
       offering = false
     }
  :: d_step { offering -> forget_version(me); offering = false } /* the deadline, an error or a crash */
  :: d_step { offered && fence_may_admit -> withdraw() }
  :: d_step { pre_stop && is_old_leaders(lock.holder) && proven_to_shim -> release() } /* ../handoff has this in full. */
  od
}
