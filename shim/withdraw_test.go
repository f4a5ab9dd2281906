package main

import (
	"fmt"
	"path"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lease-handoff.io/shim/internal/apitest"
)

func TestWaitThatEndsIsWithdrawnAndHandedOff(t *testing.T) {
	each(t, map[string]apitest.Object{
		"declined":            {"wait": "declined"},
		"undecided again":     {"wait": "possible"},
		"a newer answer":      {"wait": "granted-2"},
		"an earlier deadline": {"waitUntil": "2020-01-01T00:00:00Z"},
	}, func(t *testing.T, patch apitest.Object) {
		api := apitest.NewWaiting(t, "web")
		api.Before = atPoll(2, func() { api.PatchLeader(patch) })
		connected(t, api).preStop(longGrace, longWait)
		equal(t, writes(api), offerWrites+", withdraw 200, "+handoffWrites)
		expectSettled(t, api, "", "web")
	})
}

func TestWaitLastsUntilTheEarlierDeadline(t *testing.T) {
	each(t, map[string]string{"the Leader's": longWait, "its own": shortWait}, func(t *testing.T, wait string) {
		api := apitest.NewWaiting(t, "web")
		c := connected(t, api)
		end := time.Now().Add(8 * time.Second)
		if wait == longWait {
			api.PatchLeader(apitest.Object{"waitUntil": end.Format(time.RFC3339Nano)})
		}
		contains(t, c.preStop(longGrace, wait).stderr, "no successor asked in time")
		equal(t, writes(api), offerWrites+", withdraw 200, "+handoffWrites)
		calls := api.Calls()
		for _, call := range calls {
			if call.Step == apitest.Withdraw && call.Arrived.Before(end) {
				t.Errorf("withdrawn %v early", end.Sub(call.Arrived))
			}
			// The wait is not taken from the grace period, of which the mark gets a fifth.
			if call.Step == apitest.SetMark && deadlineOf(t, call).Sub(end) < 47900*time.Millisecond {
				t.Errorf("the mark is %s", apitest.MarkOf(call.Body))
			}
		}
		if len(calls) > 2*4*8+20 {
			t.Errorf("%d calls", len(calls))
		}
	})
}

func TestWithdrawalLeavesTheLeaseAsItWas(t *testing.T) {
	each(t, methods, func(t *testing.T, method string) {
		api := apitest.NewWaiting(t, "web")
		api.Methods = []string{method}
		api.Leader["release"] = "after-exit"
		want := api.Lease("web")
		api.Before = atPoll(1, revoke(api))
		connected(t, api).preStop(longGrace, longWait)
		want["metadata"].(apitest.Object)["resourceVersion"] = "4"
		if got := api.Lease("web"); !reflect.DeepEqual(got, want) {
			t.Errorf("\n got %v\nwant %v", got, want)
		}
	})
}

func TestWithdrawalRestoresTheStampsHolder(t *testing.T) {
	t.Parallel()
	api := apitest.NewWaiting(t, "web")
	api.Before = atPoll(1, func() {
		stamp := apitest.Text(api.Lease("web"), "metadata", "annotations", apitest.Stamp)
		api.Patch("web", annotated(apitest.Object{apitest.Stamp: stamp + "/second"}))
		revoke(api)()
	})
	connected(t, api).preStop(longGrace, longWait)
	expectSettled(t, api, apitest.Holder+"/second", "web")
}

func TestOfferIsWithdrawnWhenTheLeaderIsGone(t *testing.T) {
	t.Parallel()
	api := apitest.NewWaiting(t, "web")
	api.Before = atPoll(1, func() { api.PatchLeader(nil) })
	connected(t, api).preStop(longGrace, longWait)
	equal(t, writes(api), offerWrites+", withdraw 200")
	expectSettled(t, api, apitest.Holder, "web")
}

func TestShimWritesNothingOnceTheLockHasMovedOn(t *testing.T) {
	each(t, map[string]func(*apitest.Server){
		"a successor": func(api *apitest.Server) { handOver(api, "web") },
		"a release":   func(api *apitest.Server) { api.Patch("web", specified(apitest.Object{"leaseDurationSeconds": 1})) },
		"a deletion":  func(api *apitest.Server) { api.Patch("web", nil) },
		"the next pod's offer": func(api *apitest.Server) {
			api.Patch("web", labelled(apitest.Object{apitest.Offered: "another"}))
		},
	}, func(t *testing.T, change func(*apitest.Server)) {
		api := apitest.NewWaiting(t, "web")
		api.Before = atPoll(2, func() { change(api) })
		connected(t, api).preStop(longGrace, longWait)
		equal(t, writes(api), offerWrites)
	})
}

func TestSuccessorThatRacesTheWithdrawalKeepsTheLock(t *testing.T) {
	t.Parallel()
	api := apitest.NewWaiting(t, "web")
	api.Before = chain(atPoll(1, revoke(api)), at(apitest.Withdraw, func() { handOver(api, "web") }))
	connected(t, api).preStop(longGrace, longWait)
	equal(t, strings.Count(writes(api), " 200"), 1)
	expectSettled(t, api, "web-2", "web")
}

func TestRetakeThatTheWebhookMissedEndsTheWait(t *testing.T) {
	t.Parallel()
	api := apitest.NewWaiting(t, "web")
	api.Before = atPoll(1, func() { api.Patch("web", heldBy(apitest.Holder)) })
	connected(t, api).preStop(longGrace, longWait)
	equal(t, writes(api), offerWrites+", unlabel 200, "+handoffWrites)
	expectSettled(t, api, "", "web")
}

func TestLabelThatCouldNotBeRemovedGoesWithTheRelease(t *testing.T) {
	t.Parallel()
	api := apitest.NewWaiting(t, "web")
	api.Before = chain(
		atPoll(1, func() { api.Patch("web", heldBy(apitest.Holder)) }),
		always(apitest.Unlabel, apitest.Refusal(422, "invalid")))
	connected(t, api).preStop(longGrace, longWait)
	expectSettled(t, api, "", "web")
}

func TestAppThatStopsRenewingEndsTheWait(t *testing.T) {
	t.Parallel()
	api := apitest.NewWaiting(t, "web")
	api.Patch("web", specified(apitest.Object{"leaseDurationSeconds": 3}))
	contains(t, connected(t, api).preStop(longGrace, longWait).stderr, "no longer renews")
	equal(t, writes(api), offerWrites+", withdraw 200, "+handoffWrites)
	arrived := map[apitest.Step]time.Time{}
	for _, call := range api.Calls() {
		arrived[call.Step] = call.Arrived
	}
	if waited := arrived[apitest.Withdraw].Sub(arrived[apitest.Offer]); waited < 2*time.Second {
		t.Errorf("withdrawn after %v", waited)
	}
}

func TestAppThatRenewsWaitsForLongerThanItsLease(t *testing.T) {
	t.Parallel()
	api := apitest.NewWaiting(t, "web")
	api.Patch("web", specified(apitest.Object{"leaseDurationSeconds": 2}))
	api.Before = chain(atPoll(12, stop(api)), func(call apitest.Call) *apitest.Answer {
		if call.Step == apitest.Read {
			api.Patch("web", specified(apitest.Object{"renewTime": time.Now().Format(time.RFC3339Nano)}))
		}
		return nil
	})
	connected(t, api).preStop(longGrace, longWait)
	equal(t, writes(api), offerWrites)
}

func TestFailingServerDoesNotEndTheWait(t *testing.T) {
	each(t, map[string]*apitest.Answer{
		"busy": apitest.Refusal(503, "busy"), "cut off": apitest.Cut, "just started": apitest.Refusal(403, "forbidden"),
	}, func(t *testing.T, answer *apitest.Answer) {
		api := apitest.NewWaiting(t, "web")
		// The outage is longer than two thirds of this. A Lease that cannot be read is not known to be overdue.
		api.Patch("web", specified(apitest.Object{"leaseDurationSeconds": 2}))
		var down atomic.Bool
		api.Before = chain(
			atPoll(2, func() { down.Store(true) }),
			atPoll(12, func() { stop(api)(); down.Store(false) }),
			func(apitest.Call) *apitest.Answer { return map[bool]*apitest.Answer{true: answer}[down.Load()] })
		contains(t, connected(t, api).preStop(longGrace, longWait).stderr, "a successor has asked")
		equal(t, writes(api), offerWrites)
	})
}

func TestSilentServerDoesNotProlongTheWait(t *testing.T) {
	t.Parallel()
	api := apitest.NewWaiting(t, "web")
	var down atomic.Bool
	api.Before = chain(atPoll(1, func() { down.Store(true) }), func(apitest.Call) *apitest.Answer {
		return map[bool]*apitest.Answer{true: apitest.Hang}[down.Load()]
	})
	contains(t, connected(t, api).preStop("--grace=4", shortWait).stderr, "no successor asked in time")
	expectOffered(t, api, "web")
}

func TestPassingFaultOfTheWithdrawalIsRetried(t *testing.T) {
	eachFault(t, []apitest.Step{apitest.Withdraw}, func(t *testing.T, api *apitest.Server) {
		api.Before = chain(api.Before, atPoll(1, revoke(api)))
		connected(t, api).preStop(longGrace, longWait)
		expectSettled(t, api, "", "web")
	})
}

func TestOfferThatCannotBeWithdrawnIsNotReleased(t *testing.T) {
	each(t, map[string]*apitest.Answer{"refused": apitest.Refusal(422, "invalid"), "silent": apitest.Hang}, func(t *testing.T, answer *apitest.Answer) {
		api := apitest.NewWaiting(t, "web")
		api.Before = chain(atPoll(1, revoke(api)), always(apitest.Withdraw, answer))
		connected(t, api).preStop(shortGrace, longWait)
		equal(t, writes(api), fmt.Sprint(offerWrites, ", withdraw ", answer.Code))
		expectOffered(t, api, "web")
	})
}

func TestFencedPodReleasesWhatNamesItAndLeavesItsOffers(t *testing.T) {
	each(t, map[string]string{"before-stop": "", "after-exit": apitest.Holder}, func(t *testing.T, holder string) {
		api := apitest.NewWaiting(t, "taken", "offered", "retaken")
		api.Leader["release"] = path.Base(t.Name())
		api.Before = atPoll(1, func() {
			api.Patch("retaken", heldBy(apitest.Holder))
			api.RaiseFence()
			handOver(api, "taken")
		})
		connected(t, api).preStop(longGrace, longWait)
		expectHolder(t, api, "web-2", "taken")
		expectOffered(t, api, "offered")
		expectHolder(t, api, holder, "retaken")
	})
}

func TestManyLocksAreWatchedInTurn(t *testing.T) {
	t.Parallel()
	var names []string
	for i := range 40 {
		names = append(names, fmt.Sprint("bucket-", i))
	}
	api := apitest.NewWaiting(t, names...)
	api.Before = atPoll(1, func() {
		expectOffered(t, api, names...)
		handOver(api, names[39])
	})
	connected(t, api).preStop(longGrace, longWait)
	// Ten polls of four locks each reach the last. The Leader is also read before the offer and before the handoff.
	equal(t, strings.Count(api.Trace(), "leader 200"), 12)
	expectSettled(t, api, "", names[:39]...)
}
