package handoff

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lease-handoff.io/shim/internal/kube"
)

// The Leader usually shows the pod's deletion within this time, and then the shim need not ask with a mark.
const askAfter = 200 * time.Millisecond

// awaitLeave returns nil once the Leader grants the wait.
//
// The hook also runs when the kubelet kills a container of a pod that stays, and then no grant ever comes. The controller
// cannot see that the hook runs, so the shim asks it with a mark.
func (s *stay) awaitLeave(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.limits.Patience)
	defer cancel()
	deadline, _ := ctx.Deadline()
	s.question = newMark(s.podUID, deadline)

	var possibleSince time.Time
	return repeat(ctx, func() (bool, error) {
		if err := s.readLeave(ctx); err != nil || s.leave.granted {
			return kube.IsTransient(err), err
		}
		if possibleSince.IsZero() {
			possibleSince = time.Now()
		}
		var err error
		if time.Since(possibleSince) > askAfter {
			err = s.ask(ctx, s.locks()[0])
		}
		if errors.Is(err, errDeclined) || kube.IsFenced(err) {
			return false, err
		}
		// The wait can be granted even if the mark could not be written, so keep trying after any other error.
		return true, errors.Join(fmt.Errorf("%w yet", errNoLeave), err)
	})
}

// ask looks for the mark each time, because some electors drop annotations when they renew.
func (s *stay) ask(ctx context.Context, l *lock) error {
	l.forget()
	return l.editHeld(ctx, func(current *lease) error {
		if current.declines(s.question, time.Now()) {
			l.maybeMarked = true
			return errDeclined
		}
		if current.mark == s.question.asking() {
			return nil
		}
		err := l.write(ctx, current.asking(s.question))
		l.maybeMarked = l.maybeMarked || kube.MayHaveLanded(err)
		return err
	})
}

func (s *stay) hasQuestion(current *lease) bool {
	return current.mark == s.question.asking() || current.declines(s.question, time.Now())
}
