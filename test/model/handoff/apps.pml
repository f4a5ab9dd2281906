/*
 * Two stock electors. Each takes a free lock at once, and a held one only after its holder has stopped leading:
 * that is what a lease duration above the renew deadline is for. Each writes the lock before it leads, and neither
 * stops because its lock was freed.
 */

proctype OldLeader() {
  do
  :: d_step {
       pod_can_write && (lock.holder != STANDBY || !standby_leads) ->
       if
       :: lock.holder != identity -> set_holder(identity); lock.acquired = clock
       :: else
       fi;
       lock.renewed = clock;
       renewed_by_run = runs_started;
       old_leads = true;
       new_version()
     }
#ifdef RESUME_WITHOUT_WRITING
  :: d_step { /* kubert leads on finding its own name in a lock that is not yet due for renewal */
       running && lock.holder == identity -> renewed_by_run = runs_started;
       old_leads = true
     }
#endif
  :: d_step { old_leads -> old_leads = false }
  :: d_step { /* the work that it leads for */
       old_leads && pod_can_write ->
       bool two_writers = standby_leads;
       assert(!two_writers)
     }
  od
}

proctype Standby() {
  do
  :: d_step {
       !standby_leads && (lock.holder == NOBODY || !old_leads) -> set_holder(STANDBY);
       standby_leads = true
     }
  :: d_step { standby_leads -> standby_leads = false }
  od
}
