/*
 * Removing the product: one leader that is being deleted, the objects that guard its lock, a replica and a sweep that
 * may stop for good at any step, and an administrator who deletes those objects at any moment, in any order.
 *
 * The guards are the fence's policy, its binding and the Fence. The Fence gets the pod's own finalizer, and the other
 * two get the hold that all pods share, which the Fence names. With GATE they are the gate's policy and binding, which
 * both get the pod's own. "Exposing" the lock is the release behind the fence, or the offer behind the gate. Either
 * needs a proof that the guards are in force, and that proof may be of any age.
 *
 * Other pods, replicas and sweeps appear as the steps that they can take at any moment.
 */

#define POLICY 0
#define BINDING 1
#define FENCE 2
#define bit(n) (1 << (n))
#define has(set, n) ((set & bit(n)) != 0)

/* Finalizers. The holds are 0 to LAST_HOLD. */
#define LAST_HOLD 1
#define HOLDS (bit(LAST_HOLD + 1) - 1)
#define OWN 2
#define ANOTHER 3

/* An object is enforced for as long as it exists, even while it is being deleted. */
#define ALL 7
byte exists = ALL;
byte terminating;
byte finalizers[3];
byte hold; /* The one that the Fence names. */

bool running = true;
bool listed = true; /* The pod's object exists. After a forced delete, the process and its token outlive it. */
bool token_valid = true;
bool allowed; /* The pod is in the Fence, or its wait is granted. */
bool exposed;

#ifdef GATE
#define guarded (has(exists, POLICY) && has(exists, BINDING))
#else
#define guarded (exists == ALL)
#endif

#ifdef GONE_IS_OVER
#define is_over (!running || !listed)
#else
#define is_over (!running || !token_valid)
#endif

/* The API server refuses a new finalizer on an object that is being deleted. */
#define takes(guard, finalizer) (has(exists, guard) && (!has(terminating, guard) || has(finalizers[guard], finalizer)))

inline take_off(guard, set) {
  finalizers[guard] = finalizers[guard] & ~(set);
  exists = (has(terminating, guard) && finalizers[guard] == 0 -> exists & ~bit(guard) : exists)
}

inline delete(guard) {
  d_step { terminating = terminating | bit(guard); take_off(guard, 0) }
}

inline put_on(guard, finalizer) {
  atomic {
    if
    :: takes(guard, finalizer) -> finalizers[guard] = finalizers[guard] | bit(finalizer)
#ifdef REFUSAL_IGNORED
    :: !takes(guard, finalizer)
#endif
    fi
  }
}

/* A pod's end never reverts, so its own finalizer may come off on knowledge of any age, and needs no lock. */
inline let_go(guard) {
  d_step { is_over -> take_off(guard, bit(OWN)) }
}

active proctype world() {
  do
  :: delete(POLICY)
  :: delete(BINDING)
  :: delete(FENCE)
  :: listed = false
  :: running = false
  :: d_step { !listed -> token_valid = false }
#ifdef GATE
  :: let_go(POLICY)
  :: let_go(BINDING)
#else
  :: let_go(FENCE)
  /* Another pod's hold, its entry and its end. */
  :: d_step { put_on(POLICY, hold) }
  :: d_step { put_on(BINDING, hold) }
  :: d_step { put_on(FENCE, ANOTHER) }
  :: d_step { take_off(FENCE, bit(ANOTHER)) }
  /* Another sweep ends the hold. */
  :: d_step { finalizers[FENCE] == 0 && hold < LAST_HOLD -> hold++ }
#endif
  od
}

active proctype shim() {
  allowed;
  atomic { guarded -> exposed = true }
}

active proctype observer() {
  do
  :: d_step {
       bool two_writers = exposed && running && token_valid && !guarded;
       assert(!two_writers)
#ifdef NEVER_REMOVED
       ; bool removed_after_a_handover = exposed && exists == 0;
       assert(!removed_after_a_handover)
#endif
     }
  od
}

#ifdef GATE
active proctype replica() {
  put_on(POLICY, OWN);
  put_on(BINDING, OWN);
  allowed = true
}
#else
/* Where the cache shows the hold on a guard, the write is left out. That is a `put_on` at an earlier time. */
active proctype replica() {
  byte read;
#ifdef HOLD_AFTERWARDS
  allowed = true;
#endif
  read = hold;
#ifndef NO_FINALIZER
  put_on(POLICY, read);
  put_on(BINDING, read);
#endif
  atomic {
#ifndef UNCONDITIONAL_ENTRY
    hold == read; /* The write fails if the Fence has changed since it was read. */
#endif
#ifndef PARAMETER_NOT_HELD
    put_on(FENCE, OWN);
#endif
    allowed = true;
    read = 0
  }
}

/* It ends a hold whenever it likes: how long one lingers is no matter of safety. */
active proctype sweep() {
  byte seen;
  do
  :: seen = (finalizers[POLICY] | finalizers[BINDING]) & HOLDS;
     if
     :: !has(exists, FENCE)
     /* A read, and a write that fails if the Fence has changed since. */
     :: d_step {
#ifndef HOLD_ENDED_IN_USE
          finalizers[FENCE] == 0 &&
#endif
          hold < LAST_HOLD ->
#ifdef HOLD_USED_AGAIN
          skip
#else
          hold++
#endif
        }
     fi;
#ifdef HOLDS_READ_AFTERWARDS
     seen = (finalizers[POLICY] | finalizers[BINDING]) & HOLDS;
#endif
     d_step { take_off(BINDING, seen) };
     d_step { take_off(POLICY, seen); seen = 0 }
  od
}
#endif
