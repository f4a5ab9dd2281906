package handoff

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"lease-handoff.io/shim/internal/kube"
)

// Enough to free a hundred Leases in time over a slow network, and few enough for a small memory limit.
const concurrentReleases = 32

// releaseAll frees each lock that still names its holder. Call it only with proof of the fence.
func releaseAll(ctx context.Context, locks []*lock) (released int, err error) {
	results := make([]error, len(locks))
	slots := make(chan struct{}, concurrentReleases)
	var running sync.WaitGroup
	for i, l := range locks {
		slots <- struct{}{}
		running.Go(func() {
			results[i] = release(ctx, l)
			<-slots
		})
	}
	running.Wait()

	for i, result := range results {
		if result == nil {
			released++
		} else if !errors.Is(result, errLost) {
			err = errors.Join(err, fmt.Errorf("%s/%s: %w", locks[i].Namespace, locks[i].Name, result))
		}
	}
	return released, err
}

func release(ctx context.Context, l *lock) error {
	return repeat(ctx, func() (bool, error) {
		err := l.editHeld(ctx, func(current *lease) error {
			return l.write(ctx, current.released(l.Clear == "remove", time.Now()))
		})
		return kube.IsTransient(err), err
	})
}
