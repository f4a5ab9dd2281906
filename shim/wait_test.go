package main

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"lease-handoff.io/shim/internal/apitest"
)

// In every test, the mock itself fails a wait mark on a Lease that the pod does not hold, and any write but a release
// that changes the lock. The tests run under the clock of clock_test.go, with the deadlines that are shipped.

const (
	usualGrace = "--grace=30"
	patience   = 5 * time.Second
	overrun    = 400 * time.Millisecond
)

// eachTimed is each under the test's own clock.
func eachTimed[Case any](t *testing.T, cases map[string]Case, test func(*testing.T, Case)) {
	each(t, cases, func(t *testing.T, c Case) {
		synctest.Test(t, func(t *testing.T) { test(t, c) })
	})
}

func TestLeaderThatDismissesTheShimCostsOneCall(t *testing.T) {
	eachTimed(t, map[string]apitest.Object{"none": nil, "stop": {"stop": true}}, func(t *testing.T, patch apitest.Object) {
		api := offering(t)
		api.PatchLeader(patch)
		timed(t, api, usualGrace, longWait)
		equal(t, len(api.Calls()), 1)
	})
}

func TestWithoutTheFlagAGrantMeansNothing(t *testing.T) {
	t.Parallel()
	api := offering(t)
	connected(t, api).preStop(longGrace)
	equal(t, api.Trace(), "leader 200, read 200, "+releaseWrites)
}

func TestLeaderThatAllowsNoWaitGetsTheRelease(t *testing.T) {
	eachTimed(t, map[string]apitest.Object{
		"no answer":           {"wait": nil, "waitUntil": nil},
		"declined":            {"wait": "declined", "waitReason": "no-successor"},
		"a newer answer":      {"wait": "granted-2"},
		"no deadline":         {"waitUntil": nil},
		"a deadline in words": {"waitUntil": "soon"},
		"a past deadline":     {"waitUntil": "1999-01-01T00:00:00Z"},
	}, func(t *testing.T, patch apitest.Object) {
		api := offering(t)
		api.PatchLeader(patch)
		timed(t, api, usualGrace, longWait)
		equal(t, api.Trace(), "leader 200, leader 200, read 200, "+releaseWrites)
	})
}

func TestLeaderWithNoLeaseToMarkGetsNoWait(t *testing.T) {
	eachTimed(t, map[string]func(leader apitest.Object){
		"a ConfigMap": func(leader apitest.Object) { leader["locks"].([]apitest.Object)[0]["kind"] = "ConfigMap" },
		"no lock":     func(leader apitest.Object) { delete(leader, "locks") },
	}, func(t *testing.T, spoil func(apitest.Object)) {
		api := offering(t)
		spoil(api.Leader)
		timed(t, api, usualGrace, longWait)
		equal(t, api.Trace(), "leader 200, leader 200")
	})
}

func TestOwnHookSpendsTheWait(t *testing.T) {
	t.Parallel()
	api := offering(t)
	connected(t, api).preStop(longGrace, "--wait=1", "--sleep=1")
	equal(t, writes(api), releaseWrites)
}

func TestOneMarkAndThenOnlyPolls(t *testing.T) {
	eachTimed(t, map[string]string{"possible": "possible", "granted": "granted"}, func(t *testing.T, wait string) {
		api := offering(t)
		api.Leader["wait"] = wait
		api.Before = atPoll(40, stop(api))
		equal(t, timed(t, api, usualGrace, longWait), 10*time.Second+10*time.Millisecond)
		equal(t, api.Trace(), "leader 200, read 200, wait-mark 200"+strings.Repeat(", leader 200", 41))
		format := regexp.MustCompile(`^` + apitest.PodUID + `/\d{4}-\d\d-\d\dT\d\d:\d\d:05\.000Z/wait$`)
		equal(t, format.MatchString(apitest.MarkOf(api.Calls()[2].Body)), true)
		expectOffered(t, api, "web")
	})
}

// A kubelet that restarts runs the hook again, and the controller may skip a phase.
func TestLaterPhaseNeedsNoMark(t *testing.T) {
	phases := map[string]string{}
	for _, phase := range []string{"offered", "asked", "fenced", "exiting", "released", "handed-over", "a-newer-one"} {
		phases[phase] = phase
	}
	eachTimed(t, phases, func(t *testing.T, phase string) {
		api := offering(t)
		api.Leader["phase"] = phase
		time.AfterFunc(time.Minute, stop(api))
		timed(t, api, usualGrace, longWait)
		equal(t, strings.Trim(strings.ReplaceAll(api.Trace(), "leader 200", ""), ", "), "")
	})
}

func TestMarkThatBringsNoOfferIsTakenBack(t *testing.T) {
	type variant struct {
		phase         any
		release, want string
	}
	eachTimed(t, map[string]variant{
		"an earlier controller": {nil, "before-stop", ", " + releaseWrites},
		"leading":               {"leading", "before-stop", ", " + releaseWrites},
		"stopping, after exit":  {"stopping", "after-exit", ""},
	}, func(t *testing.T, v variant) {
		api := apitest.NewWaiting(t, "web", "other")
		api.Patch("other", heldBy("web-2"))
		api.PatchLeader(apitest.Object{"phase": v.phase, "release": v.release})
		equal(t, timed(t, api, usualGrace, longWait).Truncate(time.Second), patience)
		equal(t, writes(api), "wait-mark 200, unmark 200"+v.want)
	})
}

func TestWaitMarkIsWrittenAgain(t *testing.T) {
	eachTimed(t, map[string]any{
		"dropped by a renewal": nil,
		"replaced":             "another/2999-01-01T00:00:00.000Z/wait",
	}, func(t *testing.T, mark any) {
		api := apitest.NewWaiting(t, "web")
		time.AfterFunc(time.Second, func() { api.Patch("web", markedWith(mark)) })
		time.AfterFunc(2*time.Second, stop(api))
		timed(t, api, usualGrace, longWait)
		equal(t, writes(api), "wait-mark 200, wait-mark 200")
	})
}

func TestLeaseThatNeedsNoWaitMark(t *testing.T) {
	eachTimed(t, map[string]func(*apitest.Server){
		"offered, with the phase late": func(api *apitest.Server) { api.Offer("web") },
		"a successor's":                func(api *apitest.Server) { api.Patch("web", heldBy("web-2")) },
		"deleted":                      func(api *apitest.Server) { api.Patch("web", nil) },
		"marked by an earlier run": func(api *apitest.Server) {
			api.Patch("web", markedWith(apitest.PodUID+"/"+time.Now().Add(4*time.Second).Format(time.RFC3339)+"/wait"))
		},
	}, func(t *testing.T, change func(*apitest.Server)) {
		api := apitest.NewWaiting(t, "web")
		api.Before = at(apitest.WaitMark, func() { change(api) })
		time.AfterFunc(2*time.Second, stop(api))
		equal(t, timed(t, api, usualGrace, longWait).Truncate(time.Second), 2*time.Second)
		equal(t, strings.Contains(writes(api), "200"), false)
	})
}

// A liveness kill must cost neither the wait nor a second mark.
func TestDeclinedWaitMarkEndsTheHook(t *testing.T) {
	type variant struct {
		fenced       bool
		want, holder string
	}
	eachTimed(t, map[string]variant{
		"with no release":           {false, "wait-mark 200, unmark 200", apitest.Holder},
		"but for a fence meanwhile": {true, "wait-mark 200, unmark 403, unmark 403, release 200", ""},
	}, func(t *testing.T, v variant) {
		api := apitest.NewWaiting(t, "web")
		api.Leader["wait"] = "possible"
		api.After = at(apitest.WaitMark, decline(api))
		if v.fenced {
			api.Before = at(apitest.Unmark, api.RaiseFence)
		}
		equal(t, timed(t, api, usualGrace, longWait), 10*time.Millisecond)
		equal(t, writes(api), v.want)
		expectSettled(t, api, v.holder, "web")
	})
}

func TestFencedPodDoesNotWaitForAnOffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := apitest.NewWaiting(t, "web")
		api.RaiseFence()
		equal(t, timed(t, api, usualGrace, longWait), 0)
		equal(t, writes(api), "wait-mark 403, mark 403, release 200")
	})
}

func TestFaultBeforeTheOfferIsRetried(t *testing.T) {
	eachTimed(t, map[string]apitest.Step{
		"leader": apitest.ReadLeader, "read": apitest.Read, "mark": apitest.WaitMark,
	}, func(t *testing.T, step apitest.Step) {
		api := offering(t)
		api.Methods = []string{http.MethodPatch}
		api.After = func(call apitest.Call) *apitest.Answer {
			if call.Method == http.MethodPatch {
				offer(api)()
			}
			return nil
		}
		api.Before = once(step, func() *apitest.Answer { return apitest.Refusal(503, "busy") })
		time.AfterFunc(time.Minute, stop(api))
		timed(t, api, usualGrace, longWait)
		expectOffered(t, api, "web")
	})
}

func TestSilentServerDoesNotCostTheWholeWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := offering(t)
		api.Before = hangFrom(apitest.ReadLeader)
		equal(t, timed(t, api, usualGrace, longWait).Truncate(time.Second), patience)
	})
}

func TestLeaderEndsTheWait(t *testing.T) {
	type variant struct {
		patch apitest.Object
		want  string
	}
	eachTimed(t, map[string]variant{
		"declined":            {apitest.Object{"wait": "declined"}, ", " + releaseWrites},
		"a newer answer":      {apitest.Object{"wait": "granted-2"}, ", " + releaseWrites},
		"an earlier deadline": {apitest.Object{"waitUntil": "1999-01-01T00:00:00Z"}, ", " + releaseWrites},
		"declined after exit": {apitest.Object{"wait": "declined", "release": "after-exit"}, ""},
		"stop":                {apitest.Object{"wait": "declined", "stop": true}, ""},
		"gone":                {nil, ""},
	}, func(t *testing.T, v variant) {
		api := offering(t)
		api.Before = atPoll(2, func() {
			api.Withdraw("web")
			api.PatchLeader(v.patch)
		})
		equal(t, timed(t, api, usualGrace, longWait).Truncate(time.Second), 0)
		equal(t, writes(api), "wait-mark 200"+v.want)
	})
}

func TestWithdrawalGetsAHeadStartAtTheEarlierDeadline(t *testing.T) {
	eachTimed(t, map[string]string{"the Leader's": longWait, "its own": "--wait=60"}, func(t *testing.T, wait string) {
		api := offering(t)
		end := time.Now().Add(time.Minute)
		if wait == longWait {
			api.PatchLeader(apitest.Object{"waitUntil": end.Format(time.RFC3339)})
		}
		time.AfterFunc(time.Minute+overrun-time.Millisecond, func() { api.Withdraw("web") })
		timed(t, api, usualGrace, wait)
		equal(t, writes(api), "wait-mark 200, "+releaseWrites)
		for _, call := range api.Calls() {
			if call.Step == apitest.SetMark {
				equal(t, call.Arrived.Sub(end), overrun)
				// The wait is not taken from the grace period, so the release has its whole budget.
				equal(t, deadlineOf(t, call).Sub(call.Arrived), 1200*time.Millisecond)
			}
		}
	})
}

func TestFailingServerDoesNotEndTheWait(t *testing.T) {
	eachTimed(t, map[string]*apitest.Answer{
		"busy": apitest.Refusal(503, "busy"), "cut off": apitest.Cut, "silent": apitest.Hang,
		"a proxy's page": {Code: 200, Body: "<html>"},
	}, func(t *testing.T, answer *apitest.Answer) {
		api := offering(t)
		started := time.Now()
		api.Before = func(apitest.Call) *apitest.Answer {
			if spent := time.Since(started); spent > time.Second && spent < time.Minute {
				return answer
			}
			return nil
		}
		time.AfterFunc(2*time.Second, stop(api))
		equal(t, timed(t, api, usualGrace, longWait).Truncate(10*time.Second), time.Minute)
		equal(t, writes(api), "wait-mark 200")
	})
}

func TestLostRightToTheLeaderEndsTheWait(t *testing.T) {
	type refusal struct{ lasts, waits time.Duration }
	eachTimed(t, map[string]refusal{
		"a server that has just started": {4 * time.Second, 20 * time.Second},
		"an uninstall":                   {time.Hour, patience},
	}, func(t *testing.T, r refusal) {
		api := offering(t)
		started := time.Now()
		api.Before = func(apitest.Call) *apitest.Answer {
			if spent := time.Since(started); spent > time.Second && spent < time.Second+r.lasts {
				return apitest.Refusal(403, "forbidden")
			}
			return nil
		}
		time.AfterFunc(20*time.Second, stop(api))
		equal(t, timed(t, api, usualGrace, longWait).Truncate(time.Second), r.waits)
	})
}
