/* What the API server stores and enforces, and what happens on the node. */

/* Holder strings. FIRST and SECOND are the pod's, one for each run of its container. */
#define NOBODY 0
#define FIRST 1
#define SECOND 2
#define STANDBY 3
#define is_pods(holder) (holder == FIRST || holder == SECOND)

#define RUNS 2
/* Whole seconds, as in a container's status. Three give a before, a during and an after. */
#define LAST_SECOND 2

typedef Lease {
  byte holder;
  byte acquired;
  byte renewed;
  bool marked
}

byte clock;
Lease lock;
byte fence_entry; /* the holder in the pod's Fence entry, or NOBODY if it has none */
#define is_fenced (fence_entry != NOBODY)

/* A reader's resourceVersion is current until the next write. A bit for each reader says so without a counter. */
byte current;
#define is_current(reader) ((current & (1 << reader)) != 0)
#define note_version(reader) current = current | (1 << reader)
#define forget_version(reader) current = current & ~(1 << reader)
#ifdef NO_VERSION_GUARD
#define new_version() skip
#else
#define new_version() current = 0
#endif

bool holder_recurs;
bool deleting;
bool token_valid = true;
byte runs_started = 1;
byte runs_ended;
byte started[RUNS];
byte finished[RUNS];
bool terminal; /* the pod's phase: no container will run again */
#define running (runs_started > runs_ended)
#define identity (runs_started == 1 || holder_recurs -> FIRST : SECOND)
#define pod_can_write (running && token_valid && !is_fenced)

/* Known to the assertions and the apps, never to a shim or a controller. */
byte renewed_by_run;
bool old_leads;
bool standby_leads;
#define holder_runs (running && renewed_by_run == runs_started)
#define phase \
  (!is_pods(lock.holder) -> (lock.holder == NOBODY -> released : handed_over) : \
  (is_fenced -> fenced : \
  (!holder_runs -> exiting : \
  (deleting -> stopping : leading))))

inline set_holder(next) {
  lock.holder = next;
  lock.acquired = 0;
  lock.renewed = 0;
  renewed_by_run = 0;
  new_version()
}

inline set_mark(value) {
  lock.marked = value;
  new_version()
}

inline release() {
  bool released_under_a_writer = (phase == leading || phase == stopping || phase == handed_over);
  assert(!released_under_a_writer);
  set_holder(NOBODY);
  set_mark(false)
}

proctype Node() {
  do
  :: d_step { clock < LAST_SECOND -> clock++ }
  :: d_step { !deleting -> deleting = true }
  :: d_step { /* an exit, a crash or a kill */
       running -> finished[runs_ended] = clock;
       runs_ended++;
       old_leads = false
     }
  :: d_step { /* also after the delete, which the kubelet may not have seen yet */
       !running && !terminal && runs_started < RUNS -> started[runs_started] = clock;
       runs_started++
     }
  :: d_step { !running && !terminal -> terminal = true }
  :: d_step { /* the pod object is gone, and its token has left the cache; after a forced delete the app runs on */
       deleting && token_valid -> token_valid = false
     }
  od
}
