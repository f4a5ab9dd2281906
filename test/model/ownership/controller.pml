/* src/holder/rules, as one replica runs it: it reads the lock, then lists the pods, and then acts, with any pause between. */

#ifdef STALE_STAMP_COUNTS
#define stamped (lock.stamp != NOBODY)
#else
#define stamped (lock.stamp != NOBODY && !lock.stale)
#endif
#define by_stamp (stamped && lock.stamp == POD)

#ifdef NAME_BEATS_STAMP
#define by_name has_pods_name(lock.holder)
#else
#define by_name (has_pods_name(lock.holder) && (!stamped || lock.stamp == NOT_A_POD))
#endif

#ifdef NO_ACCESS_REVIEW
#define has_rights true
#else
#define has_rights pod_may_write
#endif

#ifdef FIXED_COUNTS_AS_RANDOM
#define has_fixed_holder false
#else
#define has_fixed_holder (form == FIXED)
#endif

#define has_claim \
  (lock.holder != NOBODY && (by_stamp || by_name) && !(stamped && lock.shared) && has_rights && !has_fixed_holder)

/* A holder string with a UUID in it has one writer, and a stamp says which. */
#if defined(NO_RIVALS_WITH_A_STAMP)
#define needs_search (!by_stamp)
#elif defined(NO_RIVALS_WITHOUT_A_STAMP)
#define needs_search (by_stamp && form == BARE_NAME)
#else
#define needs_search (!by_stamp || form == BARE_NAME)
#endif

#ifdef OWN_NAMESPACE_ONLY
#define finds_rival (namesake_alive && namesake == REPLACEMENT)
#else
#define finds_rival (namesake_alive && namesake != HIDDEN)
#endif

#ifdef FENCE_BY_NAME
#define fence_catches_writer true
#else
#define fence_catches_writer by_stamp
#endif

/* A namesake may renew between the decision to fence and the release. */
#ifdef SHIM_IGNORES_STAMP
#define stamped_for_another false
#else
#define stamped_for_another (stamped && (lock.stamp != POD || lock.shared))
#endif

#ifdef NO_DELETION_CHECK
#define is_stopping true
#else
#define is_stopping deleting
#endif

#define has_exited (lock.renewed_in_run != 0 && lock.renewed_in_run <= runs_ended)

/* Neither a next run nor a next pod can be leading without having written. */
#if defined(NO_OVERDUE_RULE)
#define none_is_silent true
#elif defined(OVERDUE_ONLY_BEFORE_A_RESTART)
#define none_is_silent (form != BARE_NAME || lock.due || terminal)
#else
#define none_is_silent (form != BARE_NAME || lock.due)
#endif

mtype = { idle, fencing, releasing };

inline rest() {
  step = idle;
  holder = NOBODY;
  must_search = false;
  unchanged = false
}

proctype Controller() {
  mtype step = idle;
  byte holder;
  bool must_search;
  do
  :: d_step {
       step == idle && has_claim && fence_catches_writer && is_stopping -> step = fencing;
       holder = lock.holder;
       must_search = needs_search
     }
  :: d_step {
       step == idle && has_claim && has_exited && none_is_silent -> step = releasing;
       must_search = needs_search;
       unchanged = true
     }
  :: d_step { must_search && !finds_rival -> must_search = false }
  :: d_step {
       step == fencing && !must_search ->
       bool bystander_fenced = !deleting || !pod_may_write;
       assert(!bystander_fenced);
       fence_entry = holder;
       rest()
     }
  :: d_step { /* the shim's release */
       running && fence_entry != NOBODY && lock.holder == fence_entry && !stamped_for_another ->
#ifdef NO_RELEASE_BY_STAMP
       bool released_by_stamp = (form == NO_NAME && leads[POD] && !forged);
       assert(!released_by_stamp);
#endif
       release()
     }
  :: d_step {
       step == releasing && !must_search && unchanged ->
#ifdef NO_RELEASE_BY_NAME
       bool released_by_name = (lock.stamp == NOT_A_POD && form == BARE_NAME && !forged);
       assert(!released_by_name);
#endif
       release();
       rest()
     }
  :: d_step { step != idle -> rest() }
  od
}
