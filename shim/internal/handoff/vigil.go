package handoff

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	pollPeriod = 250 * time.Millisecond
	// Each poll reads only this many locks, in rotation. A successor is still noticed at once, through the Leader.
	locksPerPoll = 4
)

var (
	errTimeUp       = errors.New("no successor asked in time")
	errNotOffered   = errors.New("the lock is no longer offered")
	errNotRetaken   = errors.New("the app no longer renews the lock")
	errLeaveRevoked = fmt.Errorf("%w any more", errNoLeave)
)

// A renewal is a Lease's renewTime, and when the shim first saw it. The two are never compared, as clocks may differ.
type renewal struct {
	renewed, seen time.Time
}

// A vigil watches over the offered locks. It writes nothing: a write would conflict with a successor's that is being held.
type vigil struct {
	*stay
	offered  []*lock
	next     int
	renewals map[*lock]renewal
}

// keepVigil returns why the wait is over. It waits on while the API server fails, since no successor could lead then.
func (s *stay) keepVigil(ctx context.Context, offered []*lock) error {
	v := vigil{stay: s, offered: offered, renewals: map[*lock]renewal{}}
	for {
		if err := v.pollOnce(ctx); err != nil {
			return err
		}
	}
}

func (v *vigil) pollOnce(ctx context.Context) error {
	// The controller may move this deadline.
	ctx, cancel := context.WithDeadline(ctx, v.leave.until)
	defer cancel()
	select {
	case <-ctx.Done():
		return errTimeUp
	case <-time.After(pollPeriod):
	}

	if err := v.checkLeader(ctx); err != nil {
		return err
	}
	ctx, cancel = context.WithTimeout(ctx, v.limits.Patience)
	defer cancel()
	for range min(locksPerPoll, len(v.offered)) {
		l := v.offered[v.next]
		v.next = (v.next + 1) % len(v.offered)
		if err := v.checkLock(ctx, l); err != nil {
			return fmt.Errorf("%s/%s: %w", l.Namespace, l.Name, err)
		}
	}
	return nil
}

func (v *vigil) checkLeader(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, v.limits.Patience)
	defer cancel()
	switch err := v.readLeave(ctx); {
	case errors.Is(err, errStop), errors.Is(err, errNoLeader), errors.Is(err, errNoLeave):
		return err
	case !v.leave.granted:
		return errLeaveRevoked
	default:
		return nil
	}
}

func (v *vigil) checkLock(ctx context.Context, l *lock) error {
	asked := time.Now()
	l.forget()
	err := l.edit(ctx, func(current *lease) error {
		last, known := v.renewals[l]
		switch {
		case !current.offeredBy(v.podUID):
			return errNotOffered
		case !known || !current.renewed.Equal(last.renewed):
			v.renewals[l] = renewal{renewed: current.renewed, seen: time.Now()}
		case asked.Sub(last.seen) >= current.duration/3*2:
			// Some libraries step down when they read a blank holder. Then nobody works while the pod waits.
			return errNotRetaken
		}
		return nil
	})
	if errors.Is(err, errLost) || errors.Is(err, errNotOffered) || errors.Is(err, errNotRetaken) {
		return err
	}
	return nil
}
