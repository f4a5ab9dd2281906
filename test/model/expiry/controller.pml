/*
 * releaseExpired, replaceStranded and the crash of releaseAfterExit, as one replica runs them. Each round judges one
 * version of the lock, and makes one write. The node may come back, and the pod may lead again, between any two steps.
 */

mtype = { idle, watching, timed_out, confirmed, deleting_pod, fencing, releasing };
mtype = { crashed, ended, drained, stranded };

#ifdef ANY_SIDECAR_IS_HARMLESS
#define rest_is_harmless true
#else
#define rest_is_harmless (sidecar != worker || reported_sidecar_end)
#endif

#ifdef NO_OVERDUE_RULE
#define has_crashed (reported_end >= renewed_by_run && rest_is_harmless)
#else
#define has_crashed (reported_end >= renewed_by_run && rest_is_harmless && overdue)
#endif

/* The reported run must have started after the last renewal. The status that the replica had then may have been old. */
#ifdef ANY_RISE_OF_THE_COUNT
#define has_restarted (reported_starts > starts_seen)
#else
#define has_restarted (reported_starts > renewed_by_run)
#endif

#ifdef NO_GRACE
#define grace_is_over true
#elif defined(GRACE_FROM_THE_DELETION)
#define grace_is_over grace_over_since_deletion
#else
#define grace_is_over grace_over_since_expiry
#endif

/* A worker that was told to stop may drain on after its elector has gone. */
#ifdef ELECTORS_END_IS_ENOUGH
#define nothing_drains true
#else
#define nothing_drains (rest_is_harmless || !deleting || grace_is_over)
#endif

#ifdef EXPIRY_ALONE
#define has_ended true
#else
#define has_ended ((reported_end >= renewed_by_run || has_restarted) && nothing_drains)
#endif

/* A pod that is deleted after its lock has expired, as by replaceStranded, had stopped leading and has no drain. */
#if defined(NO_GRACE_ON_A_SILENT_NODE)
#define may_be_draining false
#elif defined(STALE_POD)
#define may_be_draining (deleted_before_expiry && saw_deletion)
#elif defined(OUR_DELETE_NEEDS_NO_GRACE)
#define may_be_draining (deleted_before_expiry && !deleted_by_us)
#else
#define may_be_draining deleted_before_expiry
#endif
bool deleted_by_us;

#ifdef RELEASE_BEFORE_THE_FENCE
#define lacks_fence false
#else
#define lacks_fence (has_fence && !fenced)
#endif

/* The wait after a late report outlasts the kernel's next try. A replica that lost contact itself does not wait. */
#ifdef NO_WAIT_FOR_RESENDS
#define resends_are_over true
#else
#define resends_are_over (!write_in_flight || lost_contact)
#endif

#ifdef NO_VERSION_GUARD
#define version_matches true
#else
#define version_matches is_current
#endif

inline rest() {
  step = idle;
  why = 0;
  saw_silence = false;
  saw_deletion = false;
  starts_seen = 0;
  was_expired = false;
  is_current = false
}

inline release_as(reason) {
  why = reason;
  step = releasing
}

/* All else that it could do is a delete, which anybody may make at any time, or a release, which ends the model. */
proctype OtherReplica() {
  do
  :: d_step { held && deleting && has_fence && !fenced -> fenced = true }
  od
}

proctype Controller() {
  mtype step = idle;
  mtype why;
  bool saw_silence;
  bool saw_deletion;
  byte starts_seen;
  bool was_expired; /* for the assertion: at the uncached read */
  do
  :: d_step {
       held && step == idle -> is_current = true;
#ifdef STALE_POD
       saw_deletion = deleting;
#endif
#ifdef ANY_RISE_OF_THE_COUNT
       starts_seen = reported_starts;
#endif
       step = watching
     }
  :: d_step { held && step == watching && is_current && has_crashed -> release_as(crashed) }
#ifdef FENCE_FREES_THE_LOCK
  :: d_step { held && step == watching && fenced -> release_as(crashed) } /* releaseBehindFence, or a sign-off */
#endif

  /* It has seen one version for the whole duration. With a stalled watch, that says nothing about the lock. */
#ifdef NO_WHOLE_DURATION
  :: d_step { held && step == watching -> step = timed_out }
#else
  :: d_step { held && step == watching && (expired || !is_current) -> step = timed_out }
#endif
#ifdef SILENCE_IS_ENOUGH
  :: d_step { held && step == watching && node_is_silent && replaceable -> step = deleting_pod; was_expired = expired }
#endif
  :: d_step { held && step == timed_out && node_is_silent -> saw_silence = true }
  :: d_step {
#ifdef NO_UNCACHED_READ
       held && step == timed_out -> step = confirmed;
#else
       held && step == timed_out && is_current -> step = confirmed;
#endif
       was_expired = expired
     }

  /* The pod is read after the lock. */
  :: d_step { held && step == confirmed && !gone && has_ended && resends_are_over -> release_as(ended) }
  :: d_step { held && step == confirmed && (gone || saw_silence && deleting) && grace_is_over -> release_as(drained) }
  :: d_step {
       held && step == confirmed && saw_silence && !gone && !may_be_draining ->
       if
       :: replaceable && !deleting -> step = deleting_pod
       :: deleting && lacks_fence -> step = fencing
#ifdef FREES_A_POD_THAT_STAYS
       :: else -> release_as(stranded)
#else
       :: deleting && !lacks_fence -> release_as(stranded)
       :: else -> rest()
#endif
       fi
     }
#ifdef NO_HEARTBEAT_RULE
  :: d_step { held && step == confirmed && replaceable && !deleting -> step = deleting_pod }
#endif

  :: d_step { /* A delete cannot name the lock's version. */
       held && step == deleting_pod ->
#ifdef LEADS_AGAIN_BEFORE_THE_DELETE
       bool renewing_leader_deleted = !expired;
#else
       bool renewing_leader_deleted = !was_expired;
#endif
       assert(!renewing_leader_deleted);
       bool deleted_on_a_live_node = !saw_silence;
       assert(!deleted_on_a_live_node);
#ifdef OUR_DELETE_NEEDS_NO_GRACE
       deleted_by_us = true;
#endif
       delete_pod();
       rest()
     }
  :: d_step { held && step == fencing -> fenced = true; rest() } /* with its proof */
  :: d_step {
       held && step == releasing && version_matches ->
#ifdef PROBE_KILLS_ON_A_SILENT_NODE
       bool released_under_a_writer = acts;
#else
       bool released_under_a_writer = acts && !(why == stranded && drain == after_probe);
#endif
       assert(!released_under_a_writer);
#ifdef NO_RELEASE_BESIDE_A_PROXY
       bool released_beside_a_proxy = (why == crashed && sidecar == proxy && !expired);
       assert(!released_beside_a_proxy);
#endif
#ifdef NO_RELEASE_AFTER_A_LOST_END
       bool released_after_a_lost_end = (why == ended && reported_end == 0);
       assert(!released_after_a_lost_end);
#endif
#ifdef NO_REPLACEMENT
       bool replaced_and_released = (why == stranded && fenced && !grace_over_since_expiry);
       assert(!replaced_and_released);
#endif
#ifndef NO_EXCUSE_FOR_LATE_WRITES
       late_write_excused = !(why == stranded && has_fence) && !(why == ended && !lost_contact);
#endif
       held = false;
       rest()
     }
  :: d_step { held && step != idle -> rest() } /* a new version, a conflict or a crash */
  od
}
