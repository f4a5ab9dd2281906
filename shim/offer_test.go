package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"lease-handoff.io/shim/internal/apitest"
)

// In every test, the mock itself fails an offer without proof of the gate, a withdrawal without the holder,
// and any write but a release that moves the times.

var methods = map[string]string{"update": http.MethodPut, "patch": http.MethodPatch}

func TestOfferChangesTheHolderAndOurOwnKeysAlone(t *testing.T) {
	each(t, methods, func(t *testing.T, method string) {
		api := apitest.NewWaiting(t, "web")
		api.Methods = []string{method}
		api.Patch("web", specified(apitest.Object{"futureField": json.Number("9007199254740993")}))
		want := api.Lease("web")
		api.Patch("web", annotated(apitest.Object{apitest.Mark: "old", apitest.Declined: "older", apitest.SignedOff: "1"}))
		api.Before = atPoll(1, stop(api))
		connected(t, api).preStop(longGrace, longWait)

		metadata := want["metadata"].(apitest.Object)
		metadata["resourceVersion"] = "5"
		metadata["labels"].(apitest.Object)[apitest.Offered] = apitest.PodUID
		metadata["annotations"].(apitest.Object)[apitest.Until] = "2020-05-06T07:10:56.120000Z" // 137 s and 30 s later
		want["spec"].(apitest.Object)["holderIdentity"] = ""
		if got := api.Lease("web"); !reflect.DeepEqual(got, want) {
			t.Errorf("\n got %v\nwant %v", got, want)
		}
	})
}

func TestOfferTakesFourCallsAndAStopLeavesItStanding(t *testing.T) {
	t.Parallel()
	api := apitest.NewWaiting(t, "web")
	api.Before = atPoll(2, stop(api))
	contains(t, connected(t, api).preStop(longGrace, longWait).stderr, "a successor has asked")
	equal(t, api.Trace(), "leader 200, read 200, "+offerWrites+", leader 200, read 200, leader 200")
	expectOffered(t, api, "web")
}

func TestNothingIsOfferedWithoutTheGate(t *testing.T) {
	t.Parallel()
	api := apitest.NewWaiting(t, "web")
	api.NoGate = true
	contains(t, connected(t, api).preStop(longGrace, longWait).stderr, "the gate is not in force")
	equal(t, writes(api), "gate-probe 200, "+handoffWrites)
}

func TestNoOtherAnswerIsProofOfTheGate(t *testing.T) {
	each(t, map[string]*apitest.Answer{
		"RBAC":           apitest.Refusal(403, `leases.coordination.k8s.io "lease-handoff-gate" is forbidden: User cannot update it`),
		"another policy": apitest.Refusal(403, strings.ReplaceAll(apitest.GateMessage, "-gate'", "-gate-2'")),
		"a webhook":      apitest.Refusal(403, `admission webhook "lease-handoff-gate" denied the request`),
		"another code":   apitest.Refusal(422, apitest.GateMessage),
		"a server error": apitest.Refusal(500, apitest.GateMessage),
		"no Status":      {Code: 403, Body: apitest.GateMessage},
		"none":           apitest.Hang,
	}, func(t *testing.T, answer *apitest.Answer) {
		api := apitest.NewWaiting(t, "web")
		api.Before = always(apitest.GateProbe, answer)
		contains(t, connected(t, api).preStop(longGrace, shortWait).stderr, "nothing was offered")
		contains(t, api.Trace(), fmt.Sprint("gate-probe ", answer.Code))
		equal(t, strings.Contains(api.Trace(), "offer"), false)
		expectSettled(t, api, "", "web")
	})
}

func TestOneUnfitLockRulesOutEveryOffer(t *testing.T) {
	const acquired = "/2020-05-06T07:00:00.000001Z/"
	stamped := func(stamp any) apitest.Object { return annotated(apitest.Object{apitest.Stamp: stamp}) }
	each(t, map[string]apitest.Object{
		"no stamp":               stamped(nil),
		"another pod's stamp":    stamped("another" + acquired + apitest.Holder),
		"not a pod":              stamped("not-a-pod" + acquired + apitest.Holder),
		"shared":                 stamped("shared:" + apitest.PodUID + ":1" + acquired + apitest.Holder),
		"another holder's stamp": stamped(apitest.PodUID + acquired + apitest.Holder + "0"),
		"acquired since":         specified(apitest.Object{"acquireTime": "2020-05-06T07:00:00.000002Z"}),
		"not watched":            labelled(apitest.Object{apitest.Watched: nil}),
		"never renewed":          specified(apitest.Object{"renewTime": nil}),
		"no duration":            specified(apitest.Object{"leaseDurationSeconds": nil}),
		"one second":             specified(apitest.Object{"leaseDurationSeconds": 1}),
		"another holder":         heldBy("web-2"),
		"deleted":                nil,
	}, func(t *testing.T, patch apitest.Object) {
		api := apitest.NewWaiting(t, "a", "b")
		api.Patch("b", patch)
		contains(t, connected(t, api).preStop(longGrace, longWait).stderr, "nothing was offered")
		equal(t, strings.Contains(api.Trace(), "offer"), false)
		expectSettled(t, api, "", "a")
	})
}

func TestRenewalBeforeTheOfferMovesItsEnd(t *testing.T) {
	each(t, map[string]apitest.Step{"probe": apitest.GateProbe, "offer": apitest.Offer}, func(t *testing.T, step apitest.Step) {
		api := apitest.NewWaiting(t, "web")
		meddle(api, step, specified(apitest.Object{"renewTime": "2020-05-06T09:00:00.000000Z"}))
		api.Before = chain(api.Before, atPoll(1, stop(api)))
		connected(t, api).preStop(longGrace, longWait)
		contains(t, api.Trace(), fmt.Sprintf("%s 409, read 200, %[1]s ", step))
		equal(t, apitest.Text(api.Lease("web"), "metadata", "annotations", apitest.Until), "2020-05-06T09:02:47.000000Z")
	})
}

func TestLeaseIsCheckedAgainAfterAConflict(t *testing.T) {
	each(t, map[string]apitest.Object{
		"a successor":   heldBy("web-2"),
		"a stale stamp": specified(apitest.Object{"acquireTime": "2020-05-06T08:00:00.000000Z"}),
	}, func(t *testing.T, patch apitest.Object) {
		api := apitest.NewWaiting(t, "web")
		api.Leader["release"] = "after-exit"
		meddle(api, apitest.Offer, patch)
		connected(t, api).preStop(longGrace, longWait)
		equal(t, writes(api), "gate-probe 403, offer 409")
	})
}

func TestPassingFaultBeforeTheWaitIsRetried(t *testing.T) {
	eachFault(t, []apitest.Step{apitest.ReadLeader, apitest.Read, apitest.GateProbe, apitest.Offer}, func(t *testing.T, api *apitest.Server) {
		api.Before = chain(api.Before, atPoll(1, stop(api)))
		connected(t, api).preStop(longGrace, longWait)
		expectOffered(t, api, "web")
	})
}

// eachFault runs test on a server that fails each of the steps once, in each way that may pass.
func eachFault(t *testing.T, steps []apitest.Step, test func(*testing.T, *apitest.Server)) {
	type fault struct {
		step   apitest.Step
		answer *apitest.Answer
		landed bool
	}
	faults := map[string]fault{}
	for _, step := range steps {
		faults[string(step)+" is throttled"] = fault{step, apitest.Refusal(429, "too many requests"), false}
		faults[string(step)+" meets a proxy's page"] = fault{step, &apitest.Answer{Code: 502, Body: "<html>"}, false}
		faults[string(step)+" loses its answer"] = fault{step, apitest.Cut, true}
	}
	each(t, faults, func(t *testing.T, f fault) {
		api := apitest.NewWaiting(t, "web")
		api.Before, api.After = once(f.step, func() *apitest.Answer { return f.answer }), chain()
		if f.landed {
			api.Before, api.After = api.After, api.Before
		}
		test(t, api)
		contains(t, api.Trace(), fmt.Sprint(f.step, " ", f.answer.Code))
	})
}

func TestRefusedOfferTakesTheOthersBack(t *testing.T) {
	t.Parallel()
	api := apitest.NewWaiting(t, "a", "b")
	api.Leader["release"] = "after-exit"
	api.Before = func(call apitest.Call) *apitest.Answer {
		if call.Step == apitest.Offer && call.Lease == "b" {
			return apitest.Refusal(422, "invalid")
		}
		return nil
	}
	connected(t, api).preStop(longGrace, longWait)
	contains(t, api.Trace(), "withdraw 200")
	expectSettled(t, api, apitest.Holder, "a", "b")
}

func TestOfferThatGotNoAnswerIsWithdrawn(t *testing.T) {
	t.Parallel()
	api := apitest.NewWaiting(t, "web")
	api.After = always(apitest.Offer, apitest.Hang)
	connected(t, api).preStop(longGrace, shortWait)
	equal(t, writes(api), "gate-probe 403, offer 0, withdraw 200, "+handoffWrites)
}

func TestFencedPodOffersNothing(t *testing.T) {
	each(t, map[string]apitest.Step{"probe": apitest.GateProbe, "offer": apitest.Offer}, func(t *testing.T, step apitest.Step) {
		api := apitest.NewWaiting(t, "web")
		api.Before = at(step, api.RaiseFence)
		connected(t, api).preStop(longGrace, longWait)
		contains(t, api.Trace(), string(step)+" 403, release 200")
	})
}

// A kubelet that restarts runs the hook again.
func TestSecondRunTakesOverTheOffer(t *testing.T) {
	t.Parallel()
	api := apitest.NewWaiting(t, "web")
	api.Patch("web", labelled(apitest.Object{apitest.Offered: apitest.PodUID}))
	api.Patch("web", heldBy(""))
	api.After = at(apitest.GateProbe, revoke(api))
	connected(t, api).preStop(longGrace, longWait)
	equal(t, writes(api), "gate-probe 403, withdraw 200, "+handoffWrites)
}

func TestAnotherPodsOfferIsLeftAlone(t *testing.T) {
	t.Parallel()
	api := apitest.NewWaiting(t, "web")
	api.Patch("web", labelled(apitest.Object{apitest.Offered: "another"}))
	api.Patch("web", heldBy(""))
	connected(t, api).preStop(longGrace, longWait)
	equal(t, writes(api), "")
}
