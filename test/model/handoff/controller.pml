/*
 * src/handover, as one replica runs it. Its copy of the lock may be of any age. What it knows of the pod only
 * grows, so instead of a copy it may use any fact that has become true, or not have heard of it yet. That covers
 * both a late kubelet and a late watch, and does not count on the uncached read before a release.
 */

#define renewed_during(r) (runs_ended > r && started[r] <= lock.renewed && lock.renewed <= finished[r])

/* The next run may have taken the lock within the second in which this one ended. */
#ifdef NO_ACQUIRE_RULE
#define acquired_before_end(r) true
#else
#define acquired_before_end(r) (lock.acquired < finished[r])
#endif
#ifdef NO_RENEW_RULE
#define renewed_before_end(r) true
#else
#define renewed_before_end(r) (!holder_recurs || lock.renewed < finished[r])
#endif

#ifdef DELETED_IS_FINAL
#define cannot_restart (terminal || deleting)
#else
#define cannot_restart terminal
#endif

#define ended(r) (renewed_during(r) && (cannot_restart || (acquired_before_end(r) && renewed_before_end(r))))

#ifdef EARLY_LIFT
#define may_lift (lock.holder == STANDBY)
#else
#define may_lift (!token_valid)
#endif

proctype Controller(byte me) {
  byte marked_for; /* the pod's holder, if the lock was last seen to name it and to carry its mark */
  do
  :: d_step { /* Only a verdict of "ended" keeps its resourceVersion. To judge a current copy later is to read again. */
       marked_for = (is_pods(lock.holder) && lock.marked -> lock.holder : NOBODY);
       if
       :: is_pods(lock.holder) && (ended(0) || ended(1)) -> note_version(me)
       :: else -> forget_version(me)
       fi
     }
  :: d_step { marked_for = NOBODY; forget_version(me) } /* a crash */
  :: d_step { marked_for != NOBODY && deleting -> fence_entry = marked_for }
  :: d_step { is_fenced && may_lift -> fence_entry = NOBODY }
  :: d_step { lock.marked -> set_mark(false) } /* any mark may look expired, and some electors drop it too */
  :: d_step { /* release after exit */
       is_current(me) ->
#ifdef NO_RELEASE_AFTER_EXIT
       bool released_after_exit = (phase == exiting);
       assert(!released_after_exit);
#endif
       release();
       forget_version(me)
     }
  od
}
