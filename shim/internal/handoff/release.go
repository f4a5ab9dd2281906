package handoff

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var errOtherWriter = errors.New("its stamp names another writer, which the fence does not stop")

// releaseAll frees each lock that still names its holder. Call it only with proof of the fence.
func releaseAll(ctx context.Context, podUID string, locks []*lock) (released int, err error) {
	results := onEach(ctx, locks, func(ctx context.Context, l *lock) error { return release(ctx, podUID, l) })
	for i, result := range results {
		if result == nil {
			released++
		} else if !errors.Is(result, errLost) {
			err = errors.Join(err, fmt.Errorf("%s/%s: %w", locks[i].Namespace, locks[i].Name, result))
		}
	}
	return released, err
}

func release(ctx context.Context, podUID string, l *lock) error {
	return l.editHeld(ctx, func(current *lease) error {
		// Another pod with the same holder string may have renewed the lock since the controller fenced this one.
		if current.stampedForAnother(podUID) {
			return errOtherWriter
		}
		return l.write(ctx, current.released(l.Clear == "remove", time.Now()))
	})
}
