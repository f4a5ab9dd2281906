package handoff

import (
	"context"
	"errors"
	"time"
)

const (
	// The controller fences only while 0.5 s are left of a mark, and the mark takes a moment to reach it.
	shortestMark = 520 * time.Millisecond

	shortestPause = 10 * time.Millisecond
	longestPause  = 150 * time.Millisecond
)

var errTooLate = errors.New("too little time is left for the controller to raise the fence")

// A Budget holds the deadlines of one handoff, in order.
type Budget struct {
	lastMark time.Time // A later mark could not raise the fence.
	proof    time.Time // The wait for proof ends. This is the deadline in the mark.
	end      time.Time // The release or the clean-up ends.
}

// NewBudget takes at most a quarter of the grace period that is left, and keeps a fifth of that for the last writes.
func NewBudget(now time.Time, graceLeft, longest time.Duration) (Budget, error) {
	total := min(longest, graceLeft/4)
	proof := now.Add(total - total/5)
	budget := Budget{lastMark: proof.Add(-shortestMark), proof: proof, end: now.Add(total)}
	if !budget.lastMark.After(now) {
		return Budget{}, errTooLate
	}
	return budget, nil
}

// repeat calls try for as long as it asks for that and ctx lasts, and returns its last error.
//
// Each pause is a quarter of the time spent so far. So a quick fence is noticed quickly, while the many leaders
// of a drained node do not crowd out the controller that they are all waiting for.
func repeat(ctx context.Context, try func() (again bool, err error)) error {
	started := time.Now()
	for {
		again, err := try()
		if !again {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(min(max(time.Since(started)/4, shortestPause), longestPause)):
		}
	}
}
