/*
 * One candidate's write, which on an offered Lease is a bid, on its way through the API server, and the replica
 * whose webhook holds it.
 *
 * The server takes an oldObject, calls the webhook, compares the write's resourceVersion with oldObject's, asks the
 * gate, and then swaps if oldObject is still what is stored. If it is not, all of that runs again on the write as it
 * was sent. So a round whose oldObject is stale, as from a lagging server's cache, can store nothing: it can only
 * raise the fence or set `stop`, which Controller and Cluster do at any time. A round therefore reads `lock` itself,
 * and counts only while its version is current.
 */

mtype = { polling, sent, admitting, signed_off, passed_by };

#define READ me /* the version that the candidate read */
#define OLD (2 + me) /* the version of oldObject */

#ifdef NO_EVIDENCE
#define has_exited true
#else
#define has_exited renewer_has_exited
#endif
/* A version that has stood for a lease duration has expired, and its writer has stopped leading, as without an offer. */
#ifdef EXPIRY_IGNORES_THE_DRAIN
#define has_expired (!old_leads)
#else
#define has_expired (!old_leads && !draining)
#endif
#define out_of_the_way (lock.stamp != NOBODY && ((pre_stop -> proven : has_exited) || has_expired))

#ifdef REBASE_ONTO_A_HOLDER
#define may_sign_off (!is_offered || out_of_the_way)
#else
#define may_sign_off (lock.holder == NOBODY && (!is_offered || out_of_the_way))
#endif

/* The write may carry the sign-off of an earlier handover, which names an earlier version. */
#ifdef SIGN_OFF_WITHOUT_VERSION
#define gate_admits_unsigned true
#else
#define gate_admits_unsigned (!gated || lock.lapsed)
#endif

inline check_drain() {
  bool taken_during_a_drain = (gated && draining && !(pre_stop && proven) && !renewer_has_exited);
  assert(!taken_during_a_drain)
}

inline answer() {
  step = polling;
  forget_version(READ);
  forget_version(OLD)
}

proctype Candidate(byte me) {
  mtype step = polling;
  do
  :: d_step { step == polling && looks_free -> note_version(READ); step = sent }
  :: d_step { step == sent -> note_version(OLD); step = admitting }
  :: d_step { step == admitting && is_current(OLD) && may_sign_off -> step = signed_off }
  :: d_step { step == admitting -> step = passed_by } /* The webhook is not matched, declines, is down or is too late. */
  :: d_step { /* The sign-off has set the write's resourceVersion to oldObject's. */
       step == signed_off && is_current(OLD) ->
#if defined(NO_HANDOVER_BY_FENCE)
       bool handed_over_by_fence = (is_offered && phase == fenced && old_leads);
       assert(!handed_over_by_fence);
#elif defined(NO_HANDOVER_BY_EXIT)
       bool handed_over_by_exit = (is_offered && phase == exiting && has_exited && !pre_stop && !is_current(READ));
       assert(!handed_over_by_exit);
#elif defined(NO_REBASE_ONTO_A_RELEASE)
       bool rebased_onto_a_release = (phase == released && !is_current(READ));
       assert(!rebased_onto_a_release);
#endif
       check_drain();
       store(CANDIDATE(me));
       lock.labelled = false;
       start_leading(CANDIDATE(me));
       answer()
     }
  :: d_step {
       step == passed_by && is_current(OLD) && is_current(READ) && gate_admits_unsigned ->
#ifdef NO_EXPIRY
       bool taken_past_until = is_offered;
       assert(!taken_past_until);
#endif
       check_drain();
       store(CANDIDATE(me));
       start_leading(CANDIDATE(me));
       answer()
     }
#ifdef NO_SECOND_LOOK
  :: d_step { step == signed_off && !is_current(OLD) && is_offered -> note_version(OLD) }
#endif
  :: d_step { step != polling && step != sent && !is_current(OLD) -> step = sent } /* a lost swap */
  :: d_step { step != polling -> answer() } /* 403, 409 or the caller's timeout */
  od
}
