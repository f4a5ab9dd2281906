/* What the API server stores, what happens on the node, and the time that passes. */

#define RUNS 2

/*
 * What runs beside the app. A worker acts on behalf of the elected container, and is in no table. A mistaken sidecar
 * passes for harmless, but is itself the elector.
 */
mtype = { proxy, worker, mistaken };
mtype sidecar;
bool sidecar_runs = true;
bool replaceable; /* whyNotReplaced finds nothing */
bool has_fence;
bool lost_contact; /* the replica's watches broke since the last renewal, as in an outage */

bool held = true;
bool deleting;
bool gone;
bool fenced;

bool kubelet_runs = true;
bool cut_off;
#define node_is_silent (!kubelet_runs || cut_off)

/* The app's container, and what the pod's status says of it. A run whose end was lost shows only as a restart. */
byte runs_started = 1;
byte runs_ended;
byte reported_starts = 1;
byte reported_end;
bool reported_sidecar_end;
#define running (runs_started > runs_ended)

/* These hold for the lock's current version, and a write clears them. */
byte renewed_by_run = 1;
bool overdue;
bool expired;
bool grace_over_since_expiry;
bool deleted_before_expiry;

bool grace_over_since_deletion;

/* The version that the replica has seen is still the lock's. */
bool is_current;

/* Known to the assertions and the apps, never to a controller. */
mtype = { no_drain, after_deletion, after_probe };
mtype drain = no_drain;
bool acts = true;
bool write_in_flight;
bool late_write_excused;

inline stop_acting() {
  acts = false;
  drain = no_drain
}

proctype Time() {
  do
  :: d_step {
#ifdef MISTAKEN_AND_SLOW
       held && !overdue -> overdue = true
#else
       held && !overdue && !(sidecar == mistaken && acts) -> overdue = true
#endif
     }
  :: d_step { /* An elector gives up before its lease ends, unless it has stopped renewing in order to drain. */
       held && !expired -> expired = true;
       overdue = true;
       acts = (drain != no_drain)
     }
  :: d_step { /* Any drain began before the expiry, since only a leader has one. */
       held && expired && !grace_over_since_expiry -> grace_over_since_expiry = true;
       stop_acting()
     }
#ifdef GRACE_FROM_THE_DELETION
  :: d_step { /* This ends a drain that has begun. After a wait, or with a late kubelet, SIGTERM is still to come. */
       held && deleting && !grace_over_since_deletion -> grace_over_since_deletion = true;
       if
       :: drain != no_drain -> stop_acting()
       :: else
       fi
     }
#endif
  od
}

inline delete_pod() {
  deleted_before_expiry = deleted_before_expiry || !expired;
  deleting = true
}

proctype Node() {
  do
  :: d_step { held && !cut_off -> kubelet_runs = !kubelet_runs } /* its containers run on, and renew */
  :: d_step { (held && kubelet_runs) || cut_off -> cut_off = !cut_off }
  :: d_step { held && !deleting -> delete_pod() }
  :: d_step { held && deleting && !gone -> gone = true } /* perhaps by force, and then the containers run on */
  :: d_step { held && kubelet_runs && !running && runs_started < RUNS -> runs_started++ }
  :: d_step { held && !node_is_silent && !gone -> reported_starts = runs_started }
  :: d_step {
       held && !node_is_silent && !gone -> reported_starts = runs_started;
       reported_end = runs_ended;
       reported_sidecar_end = !sidecar_runs
     }
  :: d_step { /* the kernel resends a request, even of a process that has died */
       write_in_flight && !cut_off -> write_in_flight = false;
       bool late_write = !held && !fenced && !late_write_excused;
       assert(!late_write)
     }
  od
}
