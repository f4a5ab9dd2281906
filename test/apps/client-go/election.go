package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
)

type election struct {
	options
	client  *kubernetes.Clientset
	lock    metav1.ObjectMeta
	leading atomic.Bool
	writing sync.Mutex
}

// run competes for the lock until work is cancelled.
func (e *election) run(work context.Context) {
	// ReleaseOnCancel is safe only if the last write has been answered before the election is cancelled.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	context.AfterFunc(work, func() {
		if !e.stopRenewing {
			e.writing.Lock()
		}
		cancel()
	})

	for work.Err() == nil {
		leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock:            e.resourceLock(),
			LeaseDuration:   e.leaseDuration,
			RenewDeadline:   e.renewDeadline,
			RetryPeriod:     e.retryPeriod,
			ReleaseOnCancel: e.releaseOnCancel && !e.stopRenewing,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(term context.Context) { e.lead(e.outlast(term, work)) },
				OnStoppedLeading: func() {
					e.leading.Store(false)
					if work.Err() != nil {
						return
					}
					log.Info("lost", "lock", e.lock.Name)
					if e.exitOnLoss {
						exit(1)
					}
				},
			},
		})
	}
}

// outlast gives the context of a term's writes. With --stop-renewing, only a lost lock ends them before the process exits.
func (e *election) outlast(term, work context.Context) context.Context {
	if !e.stopRenewing {
		return term
	}
	writes, cancel := context.WithCancel(context.Background())
	context.AfterFunc(term, func() {
		if work.Err() == nil {
			cancel()
		}
	})
	return writes
}

// lead patches the ConfigMap writes-<lock> for as long as client-go says that this process leads.
func (e *election) lead(ctx context.Context) {
	e.leading.Store(true)
	term := uuid.NewString()
	log.Info("leading", "lock", e.lock.Name, "term", term)
	currentTerm.Store(term)
	defer currentTerm.CompareAndSwap(term, "")
	tick := time.NewTicker(e.writeGap)
	defer tick.Stop()
	for n := 1; ctx.Err() == nil; n++ {
		e.write(ctx, fmt.Appendf(nil, `{"data":{"pod":%q,"term":%q,"n":"%d"}}`, e.pod, term, n))
		select {
		case <-tick.C:
		case <-ctx.Done():
		}
	}
}

func (e *election) write(ctx context.Context, patch []byte) {
	e.writing.Lock()
	defer e.writing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	written, err := e.client.CoreV1().ConfigMaps(e.namespace).Patch(ctx, "writes-"+e.lock.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		log.Info("write-refused", "lock", e.lock.Name, "error", err)
		return
	}
	log.Info("write-accepted", "lock", e.lock.Name, "revision", written.ResourceVersion)
}

// logLock lets a test place SIGTERM among the lock's revisions, with no clock involved.
func (e *election) logLock() {
	lease, err := e.client.CoordinationV1().Leases(e.lock.Namespace).Get(context.Background(), e.lock.Name, metav1.GetOptions{})
	if err == nil {
		log.Info("lock-at-sigterm", "lock", e.lock.Name, "holder", lease.Spec.HolderIdentity, "revision", lease.ResourceVersion)
	}
}
