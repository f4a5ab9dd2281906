package handoff

import (
	"errors"
	"testing"
	"time"
)

func TestBudget(t *testing.T) {
	const ms = time.Millisecond
	now := time.Now()
	for graceLeft, want := range map[time.Duration][3]time.Duration{
		time.Hour:       {680 * ms, 1200 * ms, 1500 * ms},
		6 * time.Second: {680 * ms, 1200 * ms, 1500 * ms},
		4 * time.Second: {280 * ms, 800 * ms, 1000 * ms},
		3 * time.Second: {80 * ms, 600 * ms, 750 * ms},
	} {
		budget, err := NewBudget(now, graceLeft, 1500*ms)
		got := [3]time.Duration{budget.lastMark.Sub(now), budget.proof.Sub(now), budget.end.Sub(now)}
		if err != nil || got != want {
			t.Errorf("%v left: got %v, %v; want %v", graceLeft, got, err, want)
		}
	}
	for _, graceLeft := range []time.Duration{2600 * ms, 0, -time.Hour} {
		if _, err := NewBudget(now, graceLeft, 1500*ms); !errors.Is(err, errTooLate) {
			t.Errorf("%v left: got %v", graceLeft, err)
		}
	}
}
