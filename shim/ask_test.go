package main

import (
	"path"
	"regexp"
	"testing"
	"time"

	"lease-handoff.io/shim/internal/apitest"
)

// undecided is a pod whose deletion the controller has not seen.
func undecided(t *testing.T, leases ...string) (api *apitest.Server, grant func()) {
	api = apitest.NewWaiting(t, leases...)
	api.Leader["wait"] = "possible"
	return api, func() { api.PatchLeader(apitest.Object{"wait": "granted"}) }
}

func TestStandbyDoesNotWait(t *testing.T) {
	t.Parallel()
	api := apitest.New(t)
	connected(t, api).preStop(longGrace, longWait)
	equal(t, api.Trace(), "leader 404")
}

func TestWithoutTheFlagAGrantMeansNothing(t *testing.T) {
	t.Parallel()
	api := apitest.NewWaiting(t, "web")
	connected(t, api).preStop(longGrace)
	equal(t, api.Trace(), "leader 200, read 200, "+handoffWrites)
}

func TestLeaderWithoutLeaveGetsThePlainHandoff(t *testing.T) {
	each(t, map[string]apitest.Object{
		"an older controller": {"wait": nil, "waitUntil": nil},
		"declined":            {"wait": "declined", "waitReason": "no-successor"},
		"a newer answer":      {"wait": "granted-2"},
		"a newer type":        {"wait": apitest.Object{"granted": true}},
		"no deadline":         {"waitUntil": nil},
		"a deadline in words": {"waitUntil": "soon"},
		"a past deadline":     {"waitUntil": "2020-01-01T00:00:00Z"},
	}, func(t *testing.T, patch apitest.Object) {
		api := apitest.NewWaiting(t, "web")
		api.PatchLeader(patch)
		connected(t, api).preStop(longGrace, longWait)
		equal(t, api.Trace(), "leader 200, leader 200, read 200, "+handoffWrites)
	})
}

func TestLeaderThatThisShimCannotServeIsNotOffered(t *testing.T) {
	each(t, map[string]func(leader apitest.Object){
		"a ConfigMap":     func(leader apitest.Object) { leader["locks"].([]apitest.Object)[1]["kind"] = "ConfigMap" },
		"no lock":         func(leader apitest.Object) { delete(leader, "locks") },
		"a newer release": func(leader apitest.Object) { leader["release"] = "before-stop-2" },
	}, func(t *testing.T, spoil func(apitest.Object)) {
		api := apitest.NewWaiting(t, "a", "b")
		spoil(api.Leader)
		connected(t, api).preStop(longGrace, longWait)
		equal(t, api.Trace(), "leader 200, leader 200")
	})
}

func TestOwnHookSpendsTheWait(t *testing.T) {
	t.Parallel()
	api := apitest.NewWaiting(t, "web")
	connected(t, api).preStop(longGrace, "--wait=1", "--sleep=1")
	equal(t, writes(api), handoffWrites)
}

func TestPromptGrantNeedsNoMark(t *testing.T) {
	t.Parallel()
	api, grant := undecided(t, "web")
	api.After = at(apitest.ReadLeader, grant)
	api.Before = atPoll(1, stop(api))
	connected(t, api).preStop(longGrace, longWait)
	equal(t, writes(api), offerWrites)
}

func TestLateGrantIsAskedForWithOneMark(t *testing.T) {
	t.Parallel()
	api, grant := undecided(t, "web", "other")
	api.After = at(apitest.Ask, func() { time.AfterFunc(time.Second, grant) })
	api.Before = atPoll(1, stop(api))
	connected(t, api).preStop(longGrace, longWait)

	equal(t, writes(api), "ask 200, gate-probe 403, gate-probe 403, offer 200, offer 200")
	format := regexp.MustCompile(`^` + apitest.PodUID + `/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z/wait$`)
	calls := api.Calls()
	for _, call := range calls {
		if call.Step == apitest.Ask {
			equal(t, call.Lease, "web")
			equal(t, format.MatchString(apitest.MarkOf(call.Body)), true)
			equal(t, call.Arrived.Sub(calls[0].Arrived) >= 200*time.Millisecond, true)
		}
	}
	equal(t, apitest.MarkOf(api.Lease("web")), "")
}

// A liveness kill must cost neither the wait nor a second mark.
func TestDeclinedQuestionEndsTheHookWithNoHandoff(t *testing.T) {
	each(t, map[string]string{"pre-stop": "before-stop", "after-exit": "after-exit"}, func(t *testing.T, release string) {
		api, _ := undecided(t, "web")
		api.Leader["release"] = release
		api.After = at(apitest.Ask, decline(api))
		contains(t, connected(t, api).preStop(longGrace, longWait).stderr, "not being deleted")
		equal(t, writes(api), "ask 200, unmark 200")
		expectSettled(t, api, apitest.Holder, "web")
	})
}

func TestQuestionThatARenewalDroppedIsAskedAgain(t *testing.T) {
	t.Parallel()
	api, _ := undecided(t, "web")
	answers := make(chan func(), 2)
	answers <- func() { api.Patch("web", markedWith(nil)) }
	answers <- decline(api)
	api.After = func(call apitest.Call) *apitest.Answer {
		if call.Step == apitest.Ask {
			(<-answers)()
		}
		return nil
	}
	connected(t, api).preStop(longGrace, longWait)
	equal(t, writes(api), "ask 200, ask 200, unmark 200")
}

func TestUnansweredQuestionIsTakenBack(t *testing.T) {
	each(t, map[string]string{
		"before-stop": "ask 200, unmark 200, " + handoffWrites,
		"after-exit":  "ask 200, unmark 200",
	}, func(t *testing.T, want string) {
		api, _ := undecided(t, "web")
		api.Leader["release"] = path.Base(t.Name())
		connected(t, api).preStop(longGrace, shortWait)
		equal(t, writes(api), want)
	})
}

// The shim that users get gives up long before its wait is over.
func TestSilenceDoesNotCostTheWholeWait(t *testing.T) {
	each(t, map[string]hookOnCall{
		"of the controller": nil,
		"of the API server": always(apitest.ReadLeader, apitest.Hang),
	}, func(t *testing.T, before hookOnCall) {
		api, _ := undecided(t, "web")
		api.Before = before
		c := connected(t, api)
		c.shim = timelyShim()
		contains(t, c.preStop(longGrace, longWait).stderr, "not waiting")
		equal(t, longestSilence, "5s")
	})
}

func TestGrantCountsThoughTheQuestionIsRefused(t *testing.T) {
	each(t, map[string]*apitest.Answer{
		"for good": apitest.Refusal(422, "invalid"), "for now": apitest.Refusal(503, "busy"), "silently": apitest.Cut,
	}, func(t *testing.T, answer *apitest.Answer) {
		api, grant := undecided(t, "web")
		api.Before = chain(at(apitest.Ask, grant), always(apitest.Ask, answer), atPoll(1, stop(api)))
		connected(t, api).preStop(longGrace, longWait)
		expectOffered(t, api, "web")
	})
}

func TestRefusalOfTheQuestionByTheFenceIsProof(t *testing.T) {
	t.Parallel()
	api, _ := undecided(t, "web")
	api.RaiseFence()
	connected(t, api).preStop(longGrace, longWait)
	equal(t, writes(api), "ask 403, release 200")
}
