/*
 * The offer: one lock, the pod that offers it, its shim, two replicas, and two candidates whose bids those hold,
 * in every order and in both modes.
 *
 * No process is ever obliged to take its next step. So `wait` may run out at any moment, and a webhook may hang or
 * answer late. Evidence of exit is taken as exact here: ../handoff shows that the rules on times make it so.
 */
#include "phases.pml"
#include "cluster.pml"
#include "apps.pml"
#include "candidate.pml"
#include "shim.pml"
#include "controller.pml"

init {
  atomic {
    if
    :: pre_stop = false
    :: pre_stop = true
    fi;
    if
    :: holder_recurs = false
    :: holder_recurs = true
    fi;
#ifdef NO_GATE_PROOF
    gate_installed = false;
#else
    if
    :: gate_installed = false
    :: gate_installed = true
    fi;
#endif
    run Cluster();
    run OldLeader();
    run Sibling();
    run Candidate(0);
    run Candidate(1);
    run Replica(FIRST_REPLICA);
    run Replica(FIRST_REPLICA + 1);
    run Shim();
    run Controller()
  }
}
