/*
 * One lock, the pod that holds it, a standby, two shims and two controller replicas, in every order.
 *
 * Each step is one call to the API server, or one event on the node. No process is ever obliged to take its next
 * step, so a pause of any length is covered, and with it a write that lands after its sender has died.
 * The pod does not wait here: ../offer has the phases offered and asked.
 */
#include "phases.pml"
#include "cluster.pml"
#include "apps.pml"
#include "shim.pml"
#include "controller.pml"

init {
  atomic {
    /* A restarted container comes back as <pod>_<new uuid>, or as <pod> again. */
    if
    :: holder_recurs = false
    :: holder_recurs = true
    fi;
    run Node();
    run OldLeader();
    run Standby();
    run Shim(0);
    run Shim(1);
    run Controller(2);
    run Controller(3)
  }
}
