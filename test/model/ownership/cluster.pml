/* What the API server stores, what the stamp's webhook makes of a write, and what happens on the nodes. */

/* Writers, and the other things that a stamp can say. */
#define NOBODY 0
#define POD 1
#define NAMESAKE 2
#define STRANGER 3
#define NOT_A_POD 4

/* How the pod and its namesake make their holder strings. */
#define BARE_NAME 0 /* web-0, in both of them and in every run */
#define NAME_AND_UUID 1
#define NO_NAME 2 /* a bare UUID */
#define FIXED 3 /* a UUID from the spec, in both of them and in every run */
byte form;
#define recurs (form == BARE_NAME || form == FIXED)

/* A holder string is its writer's number, but for these. */
#define SECOND_RUN 5
#define string_of(writer) \
  (writer == STRANGER -> STRANGER : (recurs -> POD : (writer == POD && runs_started == 2 -> SECOND_RUN : writer)))
#define has_pods_name(holder) (form != NO_NAME && form != FIXED && holder != NOBODY && holder != STRANGER)

/* Where the namesake is. */
#define LISTED 0 /* in another namespace, which the controller can list */
#define HIDDEN 1 /* in one that it cannot */
#define REPLACEMENT 2 /* a StatefulSet's next pod, which comes once this one has ended */
byte namesake;
bool namesake_alive;

#define RUNS 2
byte runs_started = 1;
byte runs_ended;
#define running (runs_started > runs_ended)
bool terminal;
bool deleting;
bool writes_as_pod = true; /* otherwise with a Secret's token, a certificate or another's name */
bool pod_may_write = true;
byte fence_entry; /* the holder in the pod's Fence entry, or NOBODY if it has none */

typedef Lease {
  byte holder;
  byte renewed_in_run; /* the pod's run in which renewTime falls, whoever wrote it, or 0 */
  bool due; /* the holder's next renewal is overdue */
  byte stamp; /* its writer */
  bool shared;
  bool stale /* its holder string or acquireTime is not the Lease's */
}

Lease lock;

bool unchanged; /* The resourceVersion that the controller read is still current. */
#define new_version() unchanged = false

/* Known to the assertions and the apps, never to the controller. */
bool leads[4];
bool silent[4]; /* it leads, and has not written yet */
bool forged;

#define alive(writer) (writer == POD -> running : (writer == STRANGER || namesake_alive))
#define can_write(writer) (alive(writer) && (writer != POD || (pod_may_write && !(fence_entry && writes_as_pod))))
#define works(writer) (leads[writer] && can_write(writer))

inline stop_leading(writer) {
  leads[writer] = false;
  silent[writer] = false
}

#define caller(writer) (writer == POD && !writes_as_pod -> NOT_A_POD : writer)

inline stamp_acquisition(writer) {
  lock.stamp = caller(writer);
  lock.shared = false;
  lock.stale = false
}

/* A writer that has renewed alone for a lease duration is the only one that leads. */
inline stamp_renewal(writer) {
#ifndef NO_SHARED_STAMP
  if
  :: lock.stale || lock.stamp == NOBODY || (lock.stamp == POD && !lock.shared && terminal) -> lock.shared = false
  :: else ->
     if
     :: lock.stamp != caller(writer) -> lock.shared = true
#ifdef SHARED_ENDS_AT_ONCE
     :: else -> lock.shared = false
#else
     :: else -> lock.shared = (lock.shared && leads[(writer == POD -> NAMESAKE : POD)])
#endif
     fi
  fi;
#endif
  lock.stamp = caller(writer);
  lock.stale = false
}

inline release() {
  /* Whoever forged the stamp could have freed the lock with that same write. */
#ifdef NO_EXCUSE_FOR_FORGERY
  bool excused = false;
#else
  bool excused = forged;
#endif
  bool released_under_a_writer = !excused && (works(POD) || works(NAMESAKE) || works(STRANGER));
  assert(!released_under_a_writer);
  lock.holder = NOBODY;
  lock.renewed_in_run = 0;
  lock.due = false;
  lock.stamp = NOBODY;
  lock.shared = false;
  lock.stale = false;
  new_version()
}

proctype Cluster() {
  do
  :: d_step { !deleting -> deleting = true }
  :: d_step { running -> runs_ended++; stop_leading(POD) }
  :: d_step {
       !running && !terminal && runs_started < RUNS ->
#ifdef CREDENTIALS_CHANGE
       writes_as_pod = false;
#endif
       runs_started++
     }
  :: d_step { !running && !terminal -> terminal = true }
  :: d_step { namesake_alive && namesake != REPLACEMENT -> namesake_alive = false; stop_leading(NAMESAKE) }
  :: d_step { namesake == REPLACEMENT && terminal -> namesake_alive = true }
  :: d_step { lock.holder != NOBODY && !silent[POD] && !silent[NAMESAKE] -> lock.due = true }
  :: d_step { /* with the webhook down, by someone who may write the Lease */
       lock.holder != NOBODY -> lock.stamp = POD;
       lock.shared = false;
       lock.stale = false;
       forged = true;
       new_version()
     }
  od
}
