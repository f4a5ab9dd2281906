/*
 * Whose lock it is. An enrolled pod, an unlabelled namesake and a stranger compete for one Lease, while the stamp's
 * webhook misses any write. The lock must never be freed under a process that leads and can write.
 *
 * The fence is exact here, and so is what the kubelet says of times: ../handoff shows how they come to be, with
 * two replicas. One is enough here.
 */
#include "cluster.pml"
#include "apps.pml"
#include "controller.pml"

init {
  atomic {
    select(form : BARE_NAME .. FIXED);
    select(namesake : LISTED .. REPLACEMENT);
    namesake_alive = (namesake != REPLACEMENT);
    if
    :: skip
    :: writes_as_pod = false
    :: pod_may_write = false
    fi;
    run Cluster();
    run Elector(POD);
    run Elector(NAMESAKE);
    run Elector(STRANGER);
    run Controller()
  }
}
