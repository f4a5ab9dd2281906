package main

import (
	"strings"
	"testing"
	"time"

	"lease-handoff.io/shim/internal/apitest"
)

func TestOwnHookSpendsTheGracePeriod(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	c := connected(t, api)
	started := time.Now()
	c.preStop(longGrace, "--sleep=2")
	calls := api.Calls()
	if waited := calls[0].Arrived.Sub(started); waited < 2*time.Second {
		t.Errorf("the first call came after %v", waited)
	}
	// Proof is due after four fifths of a quarter of what is left.
	if left := deadlineOf(t, calls[2]).Sub(calls[0].Arrived); left > 238*time.Second/5 {
		t.Errorf("the mark lasts %v", left)
	}
}

func TestNoCallWithoutTimeForAFence(t *testing.T) {
	each(t, map[string][]string{
		"no grace period": {"--grace=0"},
		"a short one":     {"--grace=2"},
		"a spent one":     {"--grace=3", "--sleep=1"},
	}, func(t *testing.T, args []string) {
		api := apitest.New(t, "web")
		contains(t, connected(t, api).preStop(args...).stderr, "too little time")
		equal(t, api.Trace(), "")
	})
}

func TestSilentServerDoesNotHoldTheShim(t *testing.T) {
	each(t, map[string]apitest.Step{
		"leader": apitest.ReadLeader, "read": apitest.Read, "mark": apitest.SetMark,
		"dry run": apitest.DryRun, "release": apitest.Release, "unmark": apitest.Unmark,
	}, func(t *testing.T, step apitest.Step) {
		api := apitest.New(t, "web")
		if step != apitest.Release {
			api.FenceDelay = never
		}
		api.Before = always(step, apitest.Hang)
		contains(t, connected(t, api).preStop(shortGrace).stderr, "locks released: 0")
		contains(t, api.Trace(), string(step)+" 0")
		equal(t, apitest.Text(api.Lease("web"), "spec", "holderIdentity"), apitest.Holder)
	})
}

func deadlineOf(t *testing.T, mark apitest.Call) time.Time {
	_, text, _ := strings.Cut(apitest.MarkOf(mark.Body), "/")
	deadline, err := time.Parse(time.RFC3339, text)
	must(t, err)
	return deadline
}
