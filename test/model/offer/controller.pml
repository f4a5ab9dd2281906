/*
 * One replica, but for its webhook. Its caches may be of any age, and it may die at any step.
 *
 * It may act on a mark that is long gone, or that was on another of the pod's Leases, and on a wait that has ended. So
 * only the version that it read protects its offer, which no fence refuses.
 */

#ifdef RELEASE_IN_ANY_MODE
#define fence_suffices true
#else
#define fence_suffices pre_stop
#endif

#ifdef OFFER_WITHOUT_A_MARK
#define hook_has_run true
#else
#define hook_has_run marked_to_wait
#endif

proctype Replica(byte me) {
  do
  :: d_step { deleting && hook_has_run && may_offer -> note_version(me) }
  :: d_step { is_current(me) -> forget_version(me) } /* an error or a crash */
  :: d_step {
       is_current(me) ->
       bool offered_before_the_hook = !marked_to_wait;
       assert(!offered_before_the_hook);
#ifdef NO_OFFER_BEHIND_THE_FENCE
       bool offered_behind_the_fence = (phase == fenced && !fence_may_admit);
       assert(!offered_behind_the_fence);
#endif
       forget_version(me);
       offer()
     }
  od
}

/*
 * What any replica may do. Each write to the lock is guarded by the version that was judged, and what a replica knows
 * of the pod and the fence only grows. So the read and the write are one step, and a crash loses nothing.
 */
proctype Controller() {
  do
  /* For a mark or a bid. That bid may be long over, the offer withdrawn, and the mode changed. */
  :: d_step { deleting && fence == ABSENT -> fence = STORED }
  :: d_step { proven -> entry_proven = true }
  /* Any offer may look overdue, or bear a mark for the fence, and any wait may look over. */
  :: d_step { is_offered -> withdraw() }
  :: d_step { is_the_pods && fence_suffices && proven -> release() }
  :: d_step { is_the_pods && renewer_has_exited -> release() }
  od
}
