/* The leading pod. Its elector writes the lock before it leads. At SIGTERM it may stop renewing, and work on. */

#define elector_runs (sidecar == mistaken -> sidecar_runs : running)
#define may_drain (held && acts && drain == no_drain && sidecar != mistaken)

proctype Pod() {
  do
  :: d_step { /* a renewal, or a new term after an expiry or a restart */
       held && elector_runs && drain == no_drain && !cut_off && !fenced -> acts = true;
       renewed_by_run = runs_started;
       overdue = false;
       expired = false;
       grace_over_since_expiry = false;
       deleted_before_expiry = deleting;
       is_current = false
     }
  :: d_step { held && acts && cut_off -> write_in_flight = true }
  :: d_step { may_drain && deleting -> drain = after_deletion } /* at any time, since the pod may wait first */
  :: d_step { /* a probe's kill, or the kubelet's own eviction */
       may_drain && running && renewed_by_run == runs_started && kubelet_runs -> drain = after_probe
     }
  :: d_step { /* the app's container ends */
       held && running -> runs_ended++;
       if
       :: sidecar == mistaken
       :: sidecar == worker && sidecar_runs && drain == after_deletion
       :: sidecar == worker && sidecar_runs && drain != after_deletion -> /* it works on, until the lease ends */
          acts = acts && !expired;
          drain = no_drain
       :: else -> stop_acting()
       fi
     }
  :: d_step {
       held && sidecar_runs && sidecar != proxy -> sidecar_runs = false;
       if
       :: sidecar == mistaken || runs_ended >= renewed_by_run -> stop_acting()
       :: else
       fi
     }
  od
}
