package handoff

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// releaseAll frees each lock that still names its holder. Call it only with proof of the fence.
func releaseAll(ctx context.Context, locks []*lock) (released int, err error) {
	for i, result := range onEach(ctx, locks, release) {
		if result == nil {
			released++
		} else if !errors.Is(result, errLost) {
			err = errors.Join(err, fmt.Errorf("%s/%s: %w", locks[i].Namespace, locks[i].Name, result))
		}
	}
	return released, err
}

func release(ctx context.Context, l *lock) error {
	return l.editHeld(ctx, func(current *lease) error {
		return l.write(ctx, current.released(l.Clear == "remove", time.Now()))
	})
}
