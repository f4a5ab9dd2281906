/*
 * shim/internal/handoff. A shim may start at any time, since a liveness kill runs the hook too, and may die at any
 * step. It may then start again, as the hook of the next kill.
 */

mtype = { idle, asking, releasing };

#define fence_allows_release (!fenced || fence_entry == lock.holder)

inline leave() {
  step = idle;
  holder = NOBODY;
  forget_version(me)
}

proctype Shim(byte me) {
  mtype step = idle;
  byte holder;
  do
  :: d_step { step == idle -> holder = FIRST; step = asking } /* the Leader may be of any age */
  :: d_step { step == idle -> holder = identity; step = asking }
  :: d_step { step == releasing && lock.holder == holder -> note_version(me) }
  :: d_step { step == asking && lock.holder == holder && token_valid && !fenced -> set_mark(true) }
  :: d_step { /* proof: the fence refuses the mark, the dry run or the mark's removal */
#ifdef NO_PROOF
       step == asking && lock.marked -> step = releasing
#else
       step == asking && token_valid && fenced -> step = releasing
#endif
     }
  :: d_step { /* give up, and remove the mark */
       step == asking && token_valid && !fenced && lock.marked -> set_mark(false);
       leave()
     }
  :: d_step {
       step == releasing && token_valid && is_current(me) && fence_allows_release ->
#ifdef NO_RELEASE_BY_SHIM
       bool released_by_shim = running && old_leads;
       assert(!released_by_shim);
#endif
       free_lock();
       leave()
     }
  :: d_step { step != idle -> leave() } /* the deadline, an error or a crash */
  od
}
