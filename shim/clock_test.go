package main

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"lease-handoff.io/shim/internal/apitest"
	"lease-handoff.io/shim/internal/kube"
)

// These tests hold the shim to its promise: no shutdown is held up for more than 2 s plus the wait. They use the
// deadlines that are shipped, under a clock that moves only while the shim sleeps, so a busy machine changes nothing.

// timed runs the hook's work against api, and returns how long that took by the test's clock.
func timed(t *testing.T, api *apitest.Server, args ...string) time.Duration {
	opts, err := parseArgs(args)
	must(t, err)
	h := hook{options: opts, started: time.Now(), podUID: api.UID}
	_, why := h.handOver(kube.New("https://api.test", apitest.Token, api))
	t.Log(why)
	return time.Since(h.started)
}

// hangFrom stops answering at the first call that is that step, and for good.
func hangFrom(step apitest.Step) hookOnCall {
	hanging := false
	return func(call apitest.Call) *apitest.Answer {
		if hanging = hanging || call.Step == step; hanging {
			return apitest.Hang
		}
		return nil
	}
}

func TestHandoffEndsByItsDeadline(t *testing.T) {
	type scenario struct {
		grace  string
		before hookOnCall
		want   time.Duration
	}
	const proofDue, end = 1200 * time.Millisecond, 1500 * time.Millisecond
	unproven := apitest.Refusal(http.StatusUnprocessableEntity, apitest.FenceMessage)
	each(t, map[string]scenario{
		"no fence rises":                {"--grace=3600", nil, proofDue},
		"in a short grace period":       {"--grace=4", nil, 800 * time.Millisecond},
		"an entry that is never proven": {"--grace=30", always(apitest.DryRun, unproven), proofDue},
		"silence from the first call":   {"--grace=30", hangFrom(apitest.ReadLeader), 680 * time.Millisecond},
		"silence from the mark":         {"--grace=30", hangFrom(apitest.SetMark), end},
		"silence from the dry run":      {"--grace=30", hangFrom(apitest.DryRun), end},
		"silence from the clean-up":     {"--grace=30", hangFrom(apitest.Unmark), end},
	}, func(t *testing.T, s scenario) {
		synctest.Test(t, func(t *testing.T) {
			api := apitest.New(t, "web")
			api.FenceDelay, api.Before = never, s.before
			equal(t, timed(t, api, s.grace), s.want)
			equal(t, apitest.HolderOf(api.Lease("web")), apitest.Holder)
		})
	})
}

func TestSilentReleaseEndsByTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := apitest.New(t, "web")
		api.Before = hangFrom(apitest.Release)
		equal(t, timed(t, api, "--grace=30"), 1500*time.Millisecond)
	})
}

func TestWaitEndsWithinTwoSecondsOfItsTime(t *testing.T) {
	each(t, map[string]hookOnCall{
		"no successor and no fence":   nil,
		"silence from the first call": hangFrom(apitest.ReadLeader),
		"a wait mark that hangs":      always(apitest.WaitMark, apitest.Hang),
		"silence from the wait mark":  hangFrom(apitest.WaitMark),
		"silence from the mark":       hangFrom(apitest.SetMark),
	}, func(t *testing.T, before hookOnCall) {
		synctest.Test(t, func(t *testing.T) {
			api := offering(t)
			api.FenceDelay, api.Before = never, before
			if took := timed(t, api, "--grace=30", "--wait=3"); took < 3*time.Second || took >= 5*time.Second {
				t.Errorf("took %v", took)
			}
		})
	})
}

func TestEndlessConflictsDoNotMakeTheShimSpin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := apitest.New(t, "web")
		api.Before = always(apitest.SetMark, apitest.Refusal(http.StatusConflict, "the object has been modified"))
		timed(t, api, "--grace=8")
		// Pauses of 10 ms and more allow some 25 rounds of 6 calls.
		if calls := len(api.Calls()); calls > 200 {
			t.Errorf("%d calls", calls)
		}
		expectHolder(t, api, apitest.Holder, "web")
	})
}
