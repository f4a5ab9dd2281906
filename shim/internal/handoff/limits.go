package handoff

import "time"

// With the handoff that follows it, a withdrawal of this length ends within 2 s.
const shortestWithdrawal = 400 * time.Millisecond

// Limits bound a stay.
type Limits struct {
	// End is when the wait that the pod's owner asked for is over.
	End time.Time
	// Patience is how long the shim waits for the grant, for the offer to be stored, and for the answer to a poll.
	Patience time.Duration
	// Withdrawal is how long it tries to withdraw, as far as the wait has time left for that.
	Withdrawal time.Duration
}

func (l Limits) withdrawalEnd(now time.Time) time.Time {
	overtime := max(l.Withdrawal/4, shortestWithdrawal)
	return now.Add(max(min(l.Withdrawal, l.End.Sub(now)+overtime), overtime))
}
