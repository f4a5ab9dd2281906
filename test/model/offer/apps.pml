/*
 * The electors in the offering pod. Each write is guarded by the version that admission judged, so it is one step: the
 * read, admission, and the compare-and-swap.
 */

#ifdef ANY_HOLDER_OF_THE_POD
#define gate_admits_own(holder) true
#else
#define gate_admits_own(holder) (!gated || lock.lapsed || holder == lock.stamp)
#endif

#define may_renew (running && fence_may_admit && (lock.holder == identity || looks_free) && gate_admits_own(identity))

inline renewed() {
  lock.renewed_by_run = runs_started;
  old_leads = true;
  new_version()
}

#ifdef REBASE_ANY_RENEWAL
#define may_rebase true
#else
#define may_rebase (is_offered && lock.stamp == identity)
#endif

proctype OldLeader() {
  do
  :: d_step { /* A renewal of a version from before the offer is rebased, so the elector never reads the blank holder. */
       running && fence_may_admit && may_rebase -> lock.lapsed = false;
       renewed()
     }
  :: d_step { /* The stamp's webhook rewrites the retake: the holder stays blank, and `until` moves on. */
       may_renew && is_offered && lock.stamp == identity -> lock.lapsed = false;
#ifdef NO_REWRITTEN_RENEWAL
       bool renewed_while_offered = true;
       assert(!renewed_while_offered);
#endif
       renewed()
     }
  :: d_step { /* It stamps any other write. */
       may_renew && !(is_offered && lock.stamp == identity) -> store(identity);
       lock.stamp = identity;
       renewed()
     }
  :: d_step { /* It is down or too late. The write lands as it came, with whatever label it had read. */
       may_renew && lock.holder != identity -> store(identity);
       renewed()
     }
  :: d_step { may_renew && lock.holder == identity -> renewed() }
  :: d_step { old_leads -> old_leads = false }
  :: d_step { /* Told to stop, it renews no more and finishes its work, which may take longer than its lease. */
       old_leads && is_offered -> old_leads = false;
       draining = true
     }
  :: d_step { /* The app releases by itself, once it has stopped leading, and leaves the label. */
       running && !old_leads && (lock.holder == identity || (is_offered && lock.stamp == identity)) -> store(NOBODY)
     }
  :: d_step { /* The work that it leads for. In after-exit mode nothing fences it. */
       old_leads && (fence_may_admit || !pre_stop) ->
#ifdef EXCUSE_THE_LAG
       bool two_writers = (successor != NOBODY && fence != ON_ONE_SERVER);
#else
       bool two_writers = (successor != NOBODY);
#endif
       assert(!two_writers)
     }
  od
}

/* Another process of the same pod, which stands by for the same lock under a holder string of its own. */
proctype Sibling() {
  do
  :: d_step {
       fence_may_admit && looks_free && gate_admits_own(SIBLING) -> store(SIBLING);
       start_leading(SIBLING)
     }
  od
}
