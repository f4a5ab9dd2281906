/*
 * The answer to a bid. A successor's node is cut off while its bid is held, so the write is stored and its answer is
 * late. client-go sets no deadline on an acquisition, and counts its renew deadline from the answer. Only a dead
 * connection ends its wait. Meanwhile another candidate takes the lock as soon as it has expired.
 *
 * One tick is 5 s. The old leader is fenced or dead, as the model of the offer shows.
 */

#define LEASE 3
#define RENEW_DEADLINE 2
#define CONNECTION 9

#ifdef NO_LONGER_FIRST_LEASE
#define FIRST_LEASE LEASE
#elif defined(FIRST_LEASE_ENDS_WITH_THE_CONNECTION)
#define FIRST_LEASE CONNECTION
#else
#define FIRST_LEASE (LEASE + CONNECTION)
#endif

mtype = { asked, stored, leading, given_up };
mtype successor = asked;
bool cut_off;
bool taken; /* by the other candidate */

/* The ticks that are left of each. */
byte lease;
byte deadline;
byte connection = CONNECTION;

#define count_down(ticks) ticks = (ticks > 0 -> ticks - 1 : 0)

active proctype World() {
  do
  :: d_step { cut_off = !cut_off }
  :: d_step { /* Time passes with an answer on its way only while the node is cut off. */
       successor != stored || cut_off -> count_down(lease);
       count_down(deadline);
#ifndef CONNECTION_NEVER_DIES
       connection = (cut_off -> (connection > 0 -> connection - 1 : 0) : CONNECTION);
#endif
       if
       :: (successor == leading -> deadline : connection) == 0 -> successor = given_up
       :: else
       fi
     }
  :: d_step { successor == asked -> successor = stored; lease = FIRST_LEASE } /* the sign-off */
  :: d_step { successor == stored && !cut_off -> successor = leading; deadline = RENEW_DEADLINE }
  :: d_step { successor == leading && !cut_off && !taken -> lease = LEASE; deadline = RENEW_DEADLINE } /* a renewal */
  :: d_step {
       successor != asked && lease == 0 -> taken = true;
#ifdef NEVER_TAKEN
       bool taken_after_all = taken;
       assert(!taken_after_all)
#endif
     }
  :: d_step { bool two_writers = taken && successor == leading; assert(!two_writers) }
  od
}
