package handoff

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lease-handoff.io/shim/internal/kube"
)

const (
	pollPeriod = 250 * time.Millisecond
	// The time beyond the wait in which the controller can withdraw its offer, or the shim remove its mark.
	// With the release that follows, it must stay under 2 s.
	overrun = 400 * time.Millisecond
)

var (
	errNotOffered = errors.New("the controller has offered nothing")
	errTimeUp     = errors.New("no successor asked in time")
)

type waiter struct {
	api    *kube.Client
	podUID string
	end    time.Time
	// patience bounds the wait for the offer, for the answer to one poll, and for the right to poll.
	patience time.Duration
	// leader is the last one that could be read.
	leader leader
	mark   mark
	first  *lock
}

// Wait holds SIGTERM back while the controller offers the pod's locks, until end at the latest.
// It returns whether Release should follow, and why the wait is over.
func Wait(api *kube.Client, podUID string, end time.Time, patience time.Duration) (release bool, why error) {
	w := waiter{api: api, podUID: podUID, end: end, patience: patience}
	if why = w.awaitOffer(); why == nil {
		why = w.poll()
		return !isDismissal(why), why
	}
	if isDismissal(why) {
		return false, why
	}
	// A mark that stayed could bring an offer after SIGTERM. A pod that turns out to be fenced must release.
	ctx, cancel := context.WithTimeout(context.Background(), overrun)
	defer cancel()
	fenced := w.first != nil && kube.IsFenced(w.first.unmark(ctx, w.mark))
	return fenced || !errors.Is(why, errDeclined), why
}

func isDismissal(err error) bool {
	return errors.Is(err, errStop) || errors.Is(err, errNoLeader)
}

// awaitOffer keeps the mark on the first lock, and returns nil once the Leader's phase shows the offer.
func (w *waiter) awaitOffer() error {
	deadline := earlier(time.Now().Add(w.patience), w.end)
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	w.mark = newMark(w.podUID, deadline)
	w.mark.wait = true

	return repeat(ctx, func() (bool, error) {
		if err := w.readLeader(ctx); err != nil || w.leader.hasOffered() {
			return kube.IsTransient(err), err
		}
		if !time.Now().Before(w.leader.waitEnd(w.end)) {
			return false, errTimeUp
		}
		err := w.keepMark(ctx)
		if errors.Is(err, errDeclined) || errors.Is(err, errUnknownLock) || kube.IsFenced(err) {
			return false, err
		}
		// No other error ends the wait: the offer may be on its way, or the next write may pass.
		return true, errors.Join(errNotOffered, err)
	})
}

// keepMark reads the Lease each time, because some electors drop annotations when they renew.
func (w *waiter) keepMark(ctx context.Context) (err error) {
	if entry := w.leader.Locks[0]; w.first == nil || w.first.leaderLock != entry {
		if w.first, err = newLock(w.api, w.podUID, entry); err != nil {
			return err
		}
	}
	l := w.first
	l.forget()
	return l.editOwn(ctx, func(current *lease) error {
		now := time.Now()
		if current.declines(w.mark, now) {
			l.maybeMarked = true
			return errDeclined
		}
		// An earlier run of the hook may still keep its own mark there, which serves as well.
		if current.offeredBy(w.podUID) || parseMark(current.mark).lastsUntil(w.podUID, now) {
			return nil
		}
		return l.setMark(ctx, current, w.mark)
	})
}

// poll returns why the wait is over. It waits on while the API server fails, since no successor could lead then.
// It leaves the Leases alone: a write would conflict with a bid that is being held.
func (w *waiter) poll() error {
	allowed := time.Now()
	for {
		// The controller may move this deadline.
		deadline := w.leader.waitEnd(w.end).Add(overrun)
		time.Sleep(min(pollPeriod, time.Until(deadline)))
		if !time.Now().Before(deadline) {
			return errTimeUp
		}
		ctx, cancel := context.WithDeadline(context.Background(), earlier(time.Now().Add(w.patience), deadline))
		err := w.readLeader(ctx)
		cancel()
		if isDismissal(err) || errors.Is(err, errNoWait) {
			return err
		}
		// An uninstall takes the right to read the Leader. A server that has just started refuses only for a moment.
		if !kube.IsForbidden(err) {
			allowed = time.Now()
		} else if time.Since(allowed) >= w.patience {
			return errors.Join(errNoLeader, err)
		}
	}
}

func (w *waiter) readLeader(ctx context.Context) error {
	found, err := getLeader(ctx, w.api, w.podUID)
	switch {
	case err != nil:
		return err
	case found.Stop:
		return errStop
	case found.Wait != "possible" && found.Wait != "granted" || len(found.Locks) == 0:
		return fmt.Errorf("%w: its wait is %q, for the reason %q", errNoWait, found.Wait, found.WaitReason)
	}
	w.leader = found
	return nil
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
