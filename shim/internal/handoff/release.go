// Package handoff is the pod's side of a handover: Wait, and then Release. The controller makes every decision, and
// says so in the pod's Leader.
//
// The app still leads while this runs, and other shims of the same pod may be at any step. test/model checks the
// protocol.
package handoff

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"lease-handoff.io/shim/internal/kube"
)

// Enough to write a hundred Leases in time over a slow network, and few enough for a small memory limit.
const concurrentLocks = 32

var (
	errOtherWriter  = errors.New("its stamp names another writer, which the fence does not stop")
	errStillOffered = errors.New("it is still offered, so only the controller can release it")
)

// Release frees the pod's locks within the budget, and returns how many of them this shim released.
//
// It does so only after the fence has refused one of the pod's writes. Without that proof in time it frees nothing,
// and leaves the locks to the controller.
func Release(api *kube.Client, podUID string, budget Budget) (int, error) {
	ctx, cancel := context.WithDeadline(context.Background(), budget.end)
	defer cancel()

	locks, err := readLocks(ctx, api, podUID, budget)
	if err != nil {
		return 0, err
	}
	request := fenceRequest{mark: newMark(podUID, budget.proof), budget: budget, locks: locks}
	fenced, err := request.await(ctx)
	// The fence may rise just as the shim gives up. A fenced pod cannot renew its locks, so release them after all.
	if fenced || request.giveUp(ctx) {
		return releaseAll(ctx, locks)
	}
	return 0, err
}

// readLocks returns all locks or none: a fenced pod could no longer renew one that it kept.
func readLocks(ctx context.Context, api *kube.Client, podUID string, budget Budget) ([]*lock, error) {
	ctx, cancel := context.WithDeadline(ctx, budget.lastMark)
	defer cancel()

	var found leader
	err := repeat(ctx, func() (again bool, err error) {
		found, err = getLeader(ctx, api, podUID)
		return kube.IsTransient(err), err
	})
	switch {
	case err != nil:
		return nil, err
	case found.Stop:
		return nil, errStop
	case found.Release != "before-stop":
		return nil, fmt.Errorf("the Leader's release is %q", found.Release)
	}
	locks := make([]*lock, len(found.Locks))
	for i, entry := range found.Locks {
		if locks[i], err = newLock(api, podUID, entry); err != nil {
			return nil, err
		}
	}
	return locks, nil
}

// releaseAll frees the locks side by side. Call it only with proof of the fence.
func releaseAll(ctx context.Context, locks []*lock) (int, error) {
	var released atomic.Int32
	var running sync.WaitGroup
	failures := make([]error, len(locks))
	slots := make(chan struct{}, concurrentLocks)
	for i, l := range locks {
		running.Go(func() {
			err := repeat(ctx, func() (bool, error) {
				slots <- struct{}{}
				defer func() { <-slots }()
				err := l.release(ctx)
				return kube.IsTransient(err) || errors.Is(err, errStillOffered), err
			})
			if err == nil {
				released.Add(1)
			} else if !errors.Is(err, errLost) {
				failures[i] = fmt.Errorf("%s/%s: %w", l.Namespace, l.Name, err)
			}
		})
	}
	running.Wait()
	return int(released.Load()), errors.Join(failures...)
}

func (l *lock) release(ctx context.Context) error {
	return l.editOwn(ctx, func(current *lease) error {
		// A fenced pod may free only a Lease that names it. The controller's withdrawal may yet bring the holder back.
		if current.offeredBy(l.podUID) {
			l.forget()
			return errStillOffered
		}
		// Another pod with the same holder string may have renewed the lock since the controller fenced this one.
		if current.stampedForAnother(l.podUID) {
			return errOtherWriter
		}
		return l.write(ctx, current.released(l.Clear == "remove", time.Now()))
	})
}
