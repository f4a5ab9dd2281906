/*
 * Removing the product: one leader that is being deleted, the objects that guard its lock, two replicas that may stop
 * for good at any step, and an administrator who deletes those objects at any moment, in any order.
 *
 * The guards are the fence's policy, binding and Fence, or the gate's policy and binding. "Exposing" the lock is the
 * release behind the fence, or the offer behind the gate. Either needs a proof that the guards are in force, and that
 * proof may be of any age.
 */

#define GUARDS 3
#define ALL ((1 << GUARDS) - 1)

/* A bit for each guard. An object is enforced for as long as it exists, even while it is being deleted. */
byte exists = ALL;
byte terminating;
byte held; /* It has this pod's finalizer. */
bool held_for_another = true; /* All have another pod's, which is over at some time. */

bool running = true;
bool listed = true; /* The pod's object exists. After a forced delete, the process and its token outlive it. */
bool token_valid = true;
bool allowed; /* The pod is in the Fence, or its wait is granted. */
bool exposed;

#define guarded (exists == ALL)
#define has(set, guard) ((set & (1 << guard)) != 0)

inline collect() {
  exists = (held_for_another -> exists : exists & ~(terminating & ~held))
}

active proctype administrator() {
  do
  :: atomic { terminating = terminating | 1; collect() }
  :: atomic { terminating = terminating | 2; collect() }
  :: atomic { terminating = terminating | 4; collect() }
  :: listed = false
  :: atomic { held_for_another = false; collect() }
  od
}

active proctype node() {
  do
  :: running = false
  :: !listed -> token_valid = false
  od
}

active proctype shim() {
  allowed;
  guarded;
  exposed = true
}

active proctype observer() {
  bool two_writers;
  bool removed_after_a_handover;
  do
  :: atomic {
       two_writers = exposed && running && token_valid && !guarded;
       assert(!two_writers)
#ifdef NEVER_REMOVED
       ; removed_after_a_handover = exposed && exists == 0;
       assert(!removed_after_a_handover)
#endif
     }
  od
}

/* The API server refuses a new finalizer on an object that is being deleted. */
inline hold(guard) {
  atomic {
    if
    :: has(exists, guard) && (!has(terminating, guard) || has(held, guard)) -> held = held | (1 << guard)
#ifdef REFUSAL_IGNORED
    :: else
#else
    :: else -> goto refused
#endif
    fi
  }
}

active [2] proctype replica() {
#ifdef HOLD_AFTERWARDS
  allowed = true;
#endif
#ifndef NO_FINALIZER
  hold(0);
  hold(1);
#ifndef PARAMETER_NOT_HELD
  hold(2);
#endif
#endif
  allowed = true;
refused:
  skip
}

inline let_go(guard) {
  atomic { held = held & ~(1 << guard); collect() }
}

/* The replicas' sweeps, and the command. They may run beside a hold, and need no lock: a pod's end never reverts. */
active proctype sweep() {
  do
#ifdef GONE_IS_OVER
  :: !running || !listed ->
#else
  :: !running || !token_valid ->
#endif
     if
     :: let_go(0)
     :: let_go(1)
     :: let_go(2)
     fi
  od
}
