/*
 * Any number of replicas, but for their webhooks. Each write to the lock is guarded by the version that was judged, and
 * what a replica knows of the pod and the fence only grows. So the read and the write are one step, and a replica
 * keeps nothing that a crash could lose.
 */

#ifdef RELEASE_IN_ANY_MODE
#define fence_suffices true
#else
#define fence_suffices pre_stop
#endif

proctype Controller() {
  do
  /* For a mark or a held write. That write may be long over, the offer withdrawn, and the mode changed. */
  :: d_step { deleting && fence == ABSENT -> fence = STORED }
  :: d_step { proven -> entry_proven = true }
  :: d_step { offered -> withdraw() } /* Any offer may look overdue. */
  :: d_step { (offered || is_old_leaders(lock.holder)) && fence_suffices && proven -> release() }
  :: d_step { (offered || is_old_leaders(lock.holder)) && renewer_has_exited -> release() }
  od
}
