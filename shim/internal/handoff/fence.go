package handoff

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"lease-handoff.io/shim/internal/kube"
)

// A fenceRequest asks the controller for the fence, and looks for proof of it.
type fenceRequest struct {
	mark   mark
	budget Budget
	locks  []*lock
	// asked is set once the controller may have seen a mark of this pod, from this shim or another.
	asked bool
}

// await marks the first lock that the pod still holds or offers, and reports whether proof of the fence came in time.
func (r *fenceRequest) await(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithDeadline(ctx, r.budget.proof)
	defer cancel()

	for _, l := range r.locks {
		err := repeat(ctx, func() (bool, error) {
			err := l.editOwn(ctx, func(current *lease) error { return r.probe(ctx, l, current) })
			return r.worthAnotherProbe(err), err
		})
		switch {
		case kube.IsFenced(err):
			return true, nil
		case err == nil:
			return false, errors.New("the fence did not rise in time")
		case errors.Is(err, errDeclined):
			return false, err
		case !errors.Is(err, errLost):
			return false, fmt.Errorf("no proof of the fence: %w", err)
		}
	}
	return false, errors.New("the pod holds no lock any more")
}

// worthAnotherProbe keeps probing after any refusal once the fence has been asked for. The fence may still rise, and if
// the shim had given up by then, the pod would be fenced with its locks still held.
func (r *fenceRequest) worthAnotherProbe(err error) bool {
	if kube.IsFenced(err) || errors.Is(err, errLost) || errors.Is(err, errDeclined) {
		return false
	}
	return r.asked || kube.IsTransient(err)
}

// probe makes one write that keeps the holder, which the fence would refuse: the mark if it is needed, else a dry run.
//
// Of several shims, the one that waits longest keeps its mark, so none takes away a mark that another still needs.
// The mark is looked for each time, because some electors drop annotations when they renew.
func (r *fenceRequest) probe(ctx context.Context, l *lock, current *lease) error {
	found, now := parseMark(current.mark), time.Now()
	if current.declines(r.mark, now) {
		l.maybeMarked = true
		return errDeclined
	}
	if found.wait {
		found = mark{} // It raises no fence, however long it lasts.
	}
	r.asked = r.asked || found.lastsUntil(r.mark.podUID, now)
	if !found.lastsUntil(r.mark.podUID, r.mark.deadline) && now.Before(r.budget.lastMark) {
		err := l.setMark(ctx, current, r.mark)
		r.asked = r.asked || l.maybeMarked
		return err
	}
	if !r.asked {
		return errTooLate
	}
	return l.dryRun(ctx, current.unchanged())
}

// giveUp removes the marks, and reports whether the fence refused that.
func (r *fenceRequest) giveUp(ctx context.Context) (fenced bool) {
	return slices.ContainsFunc(r.locks, func(l *lock) bool { return kube.IsFenced(l.unmark(ctx, r.mark)) })
}
