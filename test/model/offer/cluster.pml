/* What the API server stores and enforces, and what happens on the node. */

/* Holder strings. FIRST and SECOND are the old leader's, one for each run of its container. */
#define NOBODY 0
#define FIRST 1
#define SECOND 2
#define SIBLING 3
#define CANDIDATE(n) (4 + n)
#define is_old_leaders(holder) (holder == FIRST || holder == SECOND)

#define RUNS 2

typedef Lease {
  byte holder = FIRST;
  byte stamp = FIRST; /* the old leader's holder string while its stamp is current, or NOBODY */
  byte renewed_by_run = 1; /* what renewTime tells, beside the container's status */
  bool labelled; /* `offered` and `until` */
  bool lapsed; /* `until` has passed */
  bool one_second /* its duration, as every release sets */
}

Lease lock;
#define is_offered (lock.labelled && lock.holder == NOBODY && !lock.one_second)
#define is_the_pods (is_offered || is_old_leaders(lock.holder))

/* A reader's resourceVersion is current until the next write. A bit for each reader says so without a counter. */
byte current;
#define FIRST_REPLICA 4 /* The bits below are the candidates'. */
#define is_current(reader) ((current & (1 << (reader))) != 0)
#define note_version(reader) current = current | (1 << (reader))
#define forget_version(reader) current = current & ~(1 << (reader))
#ifdef NO_OFFER_GUARD
#define new_version() current = current & ~((1 << FIRST_REPLICA) - 1)
#else
#define new_version() current = 0
#endif

bool pre_stop; /* the mode: otherwise after-exit */
bool holder_recurs;
bool gate_installed;
bool deleting;
bool marked_to_wait; /* A Lease has borne the mark by which the shim says that the app's own hook has run. */
byte runs_started = 1;
byte runs_ended;
#define running (runs_started > runs_ended)
#define identity (runs_started == 1 || holder_recurs -> FIRST : SECOND)
#define renewer_has_exited (lock.renewed_by_run <= runs_ended)

/* The pod's entry is stored first, and then each API server's watch brings it. */
#define ABSENT 0
#define STORED 1
#define ON_ONE_SERVER 2
#define EVERYWHERE 3
byte fence;
#define fence_may_refuse (fence >= ON_ONE_SERVER)
#define fence_may_admit (fence != EVERYWHERE)

/* The controller's proof. A server that has refused once goes on refusing, so asking each in turn is one step. */
#if defined(NO_PROOF)
#define proven (fence != ABSENT)
#elif defined(ONE_SERVER_ASKED)
#define proven fence_may_refuse
#else
#define proven (fence == EVERYWHERE)
#endif

/* The shim hears one server, so it takes a refusal for proof only once the controller has marked the entry as proven. */
bool entry_proven;
#ifdef ANY_REFUSAL_IS_PROOF
#define proven_to_shim fence_may_refuse
#else
#define proven_to_shim entry_proven
#endif

/* The gate reads only the write and its oldObject, and a write lands only if that oldObject is still the stored one. */
#if defined(NO_GATE)
#define gated false
#elif defined(GATE_WITH_PARAMETER)
bool parameter_arrived;
#define gated (gate_installed && is_offered && parameter_arrived)
#else
#define gated (gate_installed && is_offered)
#endif

/* Whoever offers needs the stamp, to withdraw by, and the gate's refusal of a dry run. */
#ifdef NO_GATE_PROOF
#define gate_is_proven true
#else
#define gate_is_proven gate_installed
#endif
#define may_offer (gate_is_proven && is_old_leaders(lock.holder) && lock.stamp == lock.holder)

/* Known to the assertions and the apps, never to a shim or a controller. */
bool old_leads = true;
bool draining; /* until its own grace period has passed, at which the shim ends it */
byte successor = NOBODY; /* the other elector that leads, if any */
#define leads(holder) (is_old_leaders(holder) -> old_leads : successor == holder)
#define looks_free (lock.holder == NOBODY || !leads(lock.holder))

/* Bits 2 and 3 are the versions that the candidates' writes are admitted against. */
#define has_bid (is_current(2) || is_current(3))
#define phase \
  (!is_the_pods -> (lock.holder == NOBODY -> released : handed_over) : \
  (fence != ABSENT && pre_stop -> fenced : \
  (draining || !running -> exiting : \
  (is_offered -> (has_bid -> asked : offered) : \
  (deleting -> stopping : leading)))))

inline store(next) {
  lock.holder = next;
  lock.stamp = NOBODY;
  lock.renewed_by_run = 0;
  lock.lapsed = false;
  lock.one_second = (next == NOBODY);
  new_version()
}

inline release() {
  store(NOBODY);
  lock.labelled = false
}

inline offer() {
  lock.holder = NOBODY;
  lock.labelled = true;
  new_version()
}

inline withdraw() {
  bool nobody_to_restore = (lock.stamp == NOBODY);
  assert(!nobody_to_restore);
#ifndef NO_RESTORE
  lock.holder = lock.stamp;
#endif
  lock.labelled = false;
  lock.lapsed = false;
  new_version()
}

inline start_leading(holder) {
  bool two_successors = (successor != NOBODY && successor != holder);
  assert(!two_successors);
  successor = holder
}

proctype Cluster() {
  do
  :: d_step { !deleting -> deleting = true }
  :: d_step { /* SIGTERM after the shim has returned, a crash or a kill */
       running -> runs_ended++;
       draining = false;
       old_leads = false
     }
  :: d_step { !running && runs_started < RUNS -> runs_started++ }
  :: d_step { fence == STORED || fence == ON_ONE_SERVER -> fence++ }
#ifdef GATE_WITH_PARAMETER
  :: d_step { parameter_arrived = is_offered }
#endif
  /* `until` lies more than a lease duration after the last renewal, by when its writer has stopped leading. */
#ifdef NO_LATER_UNTIL
  :: d_step { is_offered -> lock.lapsed = true }
#elif defined(UNTIL_IGNORES_THE_DRAIN)
  :: d_step { is_offered && !old_leads -> lock.lapsed = true }
#else
  /* The controller moves it past a drain. Without a controller the lock expires as it would have without us. */
  :: d_step { is_offered && !old_leads && !draining -> lock.lapsed = true }
#endif
  :: d_step { /* someone removes the label by hand, or the controller takes it for a leftover */
#ifdef NO_GATE_ON_EDITS
       lock.labelled ->
#else
       lock.labelled && !gated ->
#endif
       lock.labelled = false;
       new_version()
     }
  :: d_step { /* or the stamp, or the label `watched` */
       lock.stamp != NOBODY && !gated -> lock.stamp = NOBODY;
       new_version()
     }
  :: d_step { successor != NOBODY -> successor = NOBODY } /* a successor stops leading */
  od
}
