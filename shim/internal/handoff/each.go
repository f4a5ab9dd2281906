package handoff

import (
	"context"
	"sync"

	"lease-handoff.io/shim/internal/kube"
)

// Enough to write a hundred Leases in time over a slow network, and few enough for a small memory limit.
const concurrentLocks = 32

// onEach takes one step on all locks side by side, repeats it after a passing fault, and returns each lock's result.
func onEach(ctx context.Context, locks []*lock, step func(context.Context, *lock) error) []error {
	results := make([]error, len(locks))
	slots := make(chan struct{}, concurrentLocks)
	var running sync.WaitGroup
	for i, l := range locks {
		slots <- struct{}{}
		running.Go(func() {
			results[i] = repeat(ctx, func() (bool, error) {
				err := step(ctx, l)
				return kube.IsTransient(err), err
			})
			<-slots
		})
	}
	running.Wait()
	return results
}

// gravest picks one of several results: a refusal by the fence, which proves that the pod is fenced, or else the first
// error.
func gravest(results []error) (found error) {
	for _, err := range results {
		if found == nil || kube.IsFenced(err) {
			found = err
		}
	}
	return found
}
