package handoff

import (
	"testing"
	"time"
)

func TestWithdrawalLeavesTheHandoffItsShareOfTwoSeconds(t *testing.T) {
	now := time.Now()
	for _, c := range []struct{ waitLeft, withdrawal, want time.Duration }{
		{time.Minute, 1500 * time.Millisecond, 1500 * time.Millisecond},
		{500 * time.Millisecond, 1500 * time.Millisecond, 900 * time.Millisecond},
		{0, 1500 * time.Millisecond, 400 * time.Millisecond},
		{-time.Minute, 1500 * time.Millisecond, 400 * time.Millisecond},
		// An app with no grace period of its own gets its holder back too.
		{time.Minute, 0, 400 * time.Millisecond},
	} {
		limits := Limits{End: now.Add(c.waitLeft), Withdrawal: c.withdrawal}
		if got := limits.withdrawalEnd(now).Sub(now); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
