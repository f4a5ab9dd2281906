/*
 * The shim that waits, after the app's own hook. The phase in its Leader may be written late or never, and the shim may
 * die at any step and start again as the hook of another kill. So it may take any of these steps at any time, and may
 * return with the offer left standing. Its writes are guarded by the version that it read, so each is one step.
 *
 * With OLDER_SHIM it is one that is already in a pod, which also makes and withdraws the offer itself.
 */

proctype Shim() {
  do
  :: d_step { /* The mark that asks for the offer, which never goes on an offered Lease. */
       is_old_leaders(lock.holder) && fence_may_admit -> marked_to_wait = true;
       new_version()
     }
  :: d_step { /* The mark for the fence, or the removal of a mark. An offered Lease still counts as the pod's. */
       is_the_pods && fence_may_admit -> new_version()
     }
  :: d_step { /* The fence refuses the release of a blank Lease. ../handoff has this step in full. */
       pre_stop && is_old_leaders(lock.holder) && proven_to_shim -> release()
     }
#ifdef OLDER_SHIM
  :: d_step { /* It may have marked another of the pod's Leases, which lets a replica offer as well. */
       deleting && may_offer && fence_may_admit -> marked_to_wait = true;
       offer()
     }
  :: d_step { is_offered && fence_may_admit -> withdraw() }
#endif
  od
}
