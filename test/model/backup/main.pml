/*
 * The fence's backup: one pod's entry and its copy, two replicas, an API server that restarts and then sees only the
 * copy, an administrator who deletes the Fence, and someone who forges a copy.
 *
 * Once the controller has copied the entry, the old leader never writes beside its successor. A new Fence also gets
 * the entries that its creator last saw, but that replica's watch may lag, so the model does not count on it.
 */

bool deleting;
bool token_valid = true;
bool lock_lost;

bool fence_exists = true;
bool entry;
bool copy;
bool deleted_before;
bool copied; /* For the assertion: the controller wrote the copy, while the Fence still had the entry. */
bool finds_fence = true; /* The API server has the Fence's kind in its list. */

#ifdef NO_BACKUP_POLICY
#define fenced (finds_fence && entry)
#else
#define fenced ((finds_fence && entry) || copy)
#endif

/* A bit for each replica: the version of the Namespace that it read is still current. */
byte current;
#define forget_version(reader) current = current & ~(1 << reader)
#ifdef NO_VERSION_GUARD
#define is_current(reader) true
#else
#define is_current(reader) ((current & (1 << reader)) != 0)
#endif

inline set_copy(value) {
  copy = value;
  current = 0
}

inline add_entry() {
  bool healthy_pod_fenced = !deleting;
  assert(!healthy_pod_fenced);
  entry = true
}

proctype Cluster() {
  do
  :: d_step { !deleting -> deleting = true }
  :: d_step { deleting && token_valid -> token_valid = false }
  :: d_step { finds_fence = !finds_fence } /* a restart, and the next read of discovery */
  :: d_step {
       fence_exists && !deleted_before -> fence_exists = false;
#ifndef DELETED_TWICE
       deleted_before = true;
#endif
       entry = false
     }
  :: d_step { !copy -> set_copy(true) } /* the forger */
  od
}

proctype Pod() {
  bool proven;
  do
  :: d_step { fenced -> proven = true }
  :: d_step { proven -> lock_lost = true } /* a release or a sign-off, after which the successor leads */
  :: d_step { /* the old leader's work */
       token_valid && !fenced ->
#ifdef BEFORE_THE_COPY
       bool two_writers = lock_lost;
#else
       bool two_writers = lock_lost && copied;
#endif
       assert(!two_writers)
     }
  od
}

mtype = { idle, read_namespace, copying, dropping, creating };

#ifdef RESTORE_ANY_COPY
#define worth_restoring saw_copy
#else
#define worth_restoring (saw_copy && deleting)
#endif

inline rest() {
  step = idle;
  saw_copy = false;
  forget_version(me)
}

/* Each round reads the Namespace, then the Fence and the pod, and then writes. */
proctype Replica(byte me) {
  mtype step = idle;
  bool saw_copy;
  do
  :: d_step { deleting && token_valid && fence_exists -> add_entry() }
  :: d_step { entry && !token_valid -> entry = false }

  :: d_step {
       step == idle -> current = current | (1 << me);
       saw_copy = copy;
       step = read_namespace
     }
  :: d_step { step == read_namespace && entry && lock_lost && !saw_copy -> step = copying }
  :: d_step {
       step == copying && is_current(me) -> set_copy(true);
#ifdef COPY_AFTER_THE_DELETE
       copied = true;
#else
       copied = copied || entry;
#endif
       rest()
     }
  :: d_step { step == read_namespace && saw_copy && fence_exists && !entry -> step = dropping }
  :: d_step { step == dropping && is_current(me) -> set_copy(false); rest() }

  /* A replica that has found the Fence gone reads the Namespace afresh. */
  :: d_step { step == read_namespace && !fence_exists -> saw_copy = copy; saw_copy = worth_restoring; step = creating }
  :: d_step {
       step == creating && !fence_exists -> fence_exists = true;
#ifdef NEVER_RESTORED
       bool restored_from_copy = saw_copy && copied;
       assert(!restored_from_copy);
#endif
#ifndef NO_RESTORE
       if
       :: saw_copy -> add_entry()
       :: else
       fi;
#endif
       rest()
     }
  :: d_step { step != idle -> rest() } /* nothing to do, a conflict or a crash */
  od
}

init {
  atomic {
    run Cluster();
    run Pod();
    run Replica(0);
    run Replica(1)
  }
}
