package handoff

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"lease-handoff.io/shim/internal/kube"
)

// offerAll blanks the holder of every lock. It writes none until each has passed its checks and its proof of the gate.
// After an error some may be offered.
func (s *stay) offerAll(ctx context.Context, locks []*lock) error {
	ctx, cancel := context.WithTimeout(ctx, s.limits.Patience)
	defer cancel()

	if err := gravest(onEach(ctx, locks, s.proveGate)); err != nil {
		return fmt.Errorf("nothing was offered: %w", err)
	}
	if err := gravest(onEach(ctx, locks, s.offer)); err != nil {
		return fmt.Errorf("the offer failed: %w", err)
	}
	return nil
}

// proveGate succeeds only if the gate refuses a dry run. Without the gate, anyone could take the offered Lease while the
// app still leads.
func (s *stay) proveGate(ctx context.Context, l *lock) error {
	l.forget()
	return l.edit(ctx, func(current *lease) error {
		// The kubelet runs the hook again after its own restart, so an earlier shim may have made the offer.
		l.maybeOffered = l.maybeOffered || current.offeredBy(s.podUID)
		if err := current.checkOffer(s.podUID, l.Holder); err != nil {
			return err
		}
		switch err := l.dryRun(ctx, current.gateProbe(s.podUID)); {
		case kube.IsGated(err):
			return nil
		case err == nil:
			return errors.New("the gate is not in force")
		default:
			return err
		}
	})
}

func (s *stay) offer(ctx context.Context, l *lock) error {
	return l.edit(ctx, func(current *lease) error {
		if err := current.checkOffer(s.podUID, l.Holder); err != nil || current.offeredBy(s.podUID) {
			return err
		}
		err := l.write(ctx, current.offered(s.podUID))
		l.maybeOffered = l.maybeOffered || kube.MayHaveLanded(err)
		return err
	})
}

// withdraw takes back what this shim has put on a Lease. What it leaves, the controller withdraws.
func (s *stay) withdraw(ctx context.Context, l *lock) error {
	if !l.maybeOffered && !l.maybeMarked {
		return nil
	}
	l.forget()
	return l.edit(ctx, func(current *lease) error {
		switch {
		case current.offeredBy(s.podUID):
			// The stamp says whose lock a blank one is, and is newer than what the Leader said.
			return l.write(ctx, current.restored(cmp.Or(current.stampedHolder(s.podUID), l.Holder)))
		case current.offerLabel == s.podUID && current.holder == l.Holder:
			// The webhook missed the app's retake, which left the label behind.
			return l.write(ctx, current.unlabelled())
		case s.hasQuestion(current):
			return l.write(ctx, current.unmarked())
		default:
			return nil
		}
	})
}
