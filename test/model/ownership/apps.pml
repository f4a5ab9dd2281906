/* An elector renews a lock that has its own holder string, whoever wrote that, and takes one that is free or expired. */

#define is_mine (lock.holder == string_of(me))
#define led_by(writer) (leads[writer] && lock.holder == string_of(writer))
#define looks_free (!is_mine && !led_by(POD) && !led_by(NAMESAKE) && !led_by(STRANGER))

/* Only the stamp can show a namesake that no list does. The two switches here are the limits of that. */
#define is_hidden (me == NAMESAKE && namesake == HIDDEN)
#ifdef HIDDEN_AND_MISSED
#define may_be_missed true
#else
#define may_be_missed (!is_hidden)
#endif
#ifdef HIDDEN_AND_SILENT
#define may_be_silent true
#else
#define may_be_silent (!is_hidden)
#endif

inline write() {
  lock.holder = string_of(me);
  lock.renewed_in_run = (running -> runs_started : 0);
  lock.due = false;
  leads[me] = true;
  silent[me] = false;
  new_version()
}

proctype Elector(byte me) {
  do
  :: d_step { can_write(me) && looks_free -> stamp_acquisition(me); write() }
  :: d_step { can_write(me) && is_mine -> stamp_renewal(me); write() }
  :: d_step { can_write(me) && may_be_missed && looks_free -> lock.stale = true; write() }
  :: d_step { can_write(me) && may_be_missed && is_mine -> write() }
  :: d_step { /* As kubert does, it leads on finding its own name in a lock that is not yet due for renewal. */
       can_write(me) && may_be_silent && recurs && me != STRANGER && is_mine && !lock.due && !leads[me] ->
       leads[me] = true;
       silent[me] = true
     }
  :: d_step { leads[me] -> stop_leading(me) }
  od
}
