/*
 * Release in shim/internal/handoff. A shim may start at any time, since a liveness kill runs the hook too, and may die
 * at any step. It may then start again, as the hook of the next kill.
 */

mtype = { idle, marking, releasing };

#define fence_allows_release (!is_fenced || fence_entry == lock.holder)

inline finish() {
  step = idle;
  holder = NOBODY;
  forget_version(me)
}

proctype Shim(byte me) {
  mtype step = idle;
  byte holder;
  do
  :: d_step { step == idle -> holder = FIRST; step = marking } /* the Leader may be of any age */
  :: d_step { step == idle -> holder = identity; step = marking }
  :: d_step { step == releasing && lock.holder == holder -> note_version(me) }
  :: d_step { step == marking && lock.holder == holder && token_valid && !is_fenced -> set_mark(true) }
  :: d_step { /* proof: the fence refuses the mark, the dry run or the mark's removal */
#ifdef NO_PROOF
       step == marking && lock.marked -> step = releasing
#else
       step == marking && token_valid && is_fenced -> step = releasing
#endif
     }
  :: d_step { /* give up, and remove the mark */
       step == marking && token_valid && !is_fenced && lock.marked -> set_mark(false);
       finish()
     }
  :: d_step {
       step == releasing && token_valid && is_current(me) && fence_allows_release ->
#ifdef NO_RELEASE_BY_SHIM
       bool released_by_shim = (phase == fenced && old_leads);
       assert(!released_by_shim);
#endif
       release();
       finish()
     }
  :: d_step { step != idle -> finish() } /* the deadline, an error or a crash */
  od
}
