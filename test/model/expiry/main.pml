/*
 * The endings that nobody announces: an expired lock, a lost node, and a crash beside a sidecar. One lock, the pod
 * that holds it, its node, and the controller, in every order.
 *
 * There is no standby. One that had been watching would take an expired lock with or without us. The successor here
 * starts late and takes a free lock at once, so the lock must never be freed while the pod acts as leader. The pod may
 * act outside the API, where no fence stops it. The model ends with the release, but for a write that is still in flight.
 */
#include "cluster.pml"
#include "apps.pml"
#include "controller.pml"

init {
  atomic {
    if
    :: sidecar = proxy /* or none at all */
    :: sidecar = worker
    :: sidecar = mistaken
    fi;
    if
    :: skip
    :: lost_contact = true
    :: has_fence = true
#ifndef NEVER_REPLACED
    :: replaceable = true
    :: replaceable = true; has_fence = true
#endif
    fi;
    run Time();
    run Node();
    run Pod();
    run Controller();
    run OtherReplica()
  }
}
