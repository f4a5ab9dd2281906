package handoff

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"lease-handoff.io/shim/internal/kube"
)

// An Ending says how a stay ended.
type Ending struct {
	// Why is never nil.
	Why error
	// HandOff is whether the pod may still hold locks that Run should free.
	HandOff bool
	// Released counts the locks that the shim freed because it found the pod fenced.
	Released int
}

type stay struct {
	api    *kube.Client
	podUID string
	limits Limits
	// leave is the last one that the Leader gave.
	leave    leave
	question mark
	// known has every lock that a leave has named, since the Leader may change or go while they are offered.
	known map[claim]*lock
}

// Stay lets the app lead on until a successor asks for its locks, if the pod's Leader grants that.
//
// The shim offers each lock: it blanks the holder, behind a gate that lets a successor in only through the webhook.
// If no successor comes, it puts the holder back.
func Stay(api *kube.Client, podUID string, limits Limits) Ending {
	s := &stay{api: api, podUID: podUID, limits: limits, known: map[claim]*lock{}}
	why := s.wait()
	// Once a successor has asked, keep the offer: its write is being held, and would conflict with a restored holder.
	if errors.Is(why, errStop) || errors.Is(why, errNoLeader) && s.leave.claims == nil {
		return Ending{Why: why}
	}

	ctx, cancel := context.WithDeadline(context.Background(), limits.withdrawalEnd(time.Now()))
	defer cancel()
	if !kube.IsFenced(why) {
		err := gravest(onEach(ctx, slices.Collect(maps.Values(s.known)), s.withdraw))
		if !kube.IsFenced(err) {
			return Ending{Why: errors.Join(why, err), HandOff: !errors.Is(why, errDeclined)}
		}
		why = err
	}
	if !s.leave.beforeStop {
		return Ending{Why: why}
	}
	// A fenced pod may free only a lock that names it as the holder. The controller frees those that are still offered.
	released, err := releaseAll(ctx, podUID, s.locks())
	return Ending{Why: errors.Join(why, err), Released: released}
}

// wait returns why the pod waits no longer, or not at all.
func (s *stay) wait() error {
	ctx, cancel := context.WithDeadline(context.Background(), s.limits.End)
	defer cancel()

	if err := s.awaitLeave(ctx); err != nil {
		return err
	}
	if !time.Now().Before(s.leave.until) {
		return errTimeUp
	}
	locks := s.locks()
	offering, cancel := context.WithDeadline(ctx, s.leave.until)
	defer cancel()
	if err := s.offerAll(offering, locks); err != nil {
		return err
	}
	return s.keepVigil(ctx, locks)
}

func (s *stay) readLeave(ctx context.Context) error {
	data, err := getLeader(ctx, s.api, s.podUID)
	if err != nil {
		return err
	}
	found, err := parseLeave(data)
	if err == nil {
		s.leave = found
	}
	return err
}

// locks returns those of the last leave, each once.
func (s *stay) locks() (locks []*lock) {
	for _, c := range s.leave.claims {
		if s.known[c] == nil {
			s.known[c] = &lock{claim: c, api: s.api}
		}
		if !slices.Contains(locks, s.known[c]) {
			locks = append(locks, s.known[c])
		}
	}
	return locks
}
