package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"sync"
	"testing"

	"lease-handoff.io/shim/internal/apitest"
)

// In every test, the mock itself fails a release without proof and a write without a resourceVersion.

func TestHandoffTakesFiveCallsOnOneConnection(t *testing.T) {
	each(t, map[string]bool{"HTTP2": false, "HTTP1": true}, func(t *testing.T, http1 bool) {
		api := apitest.New(t, "web")
		api.HTTP1 = http1
		contains(t, connected(t, api).preStop(longGrace).stderr, "locks released: 1\n")
		equal(t, api.Trace(), "leader 200, read 200, mark 200, dry-run 403, release 200")
		most := 1
		if http1 {
			most = 2 // net/http drops a connection whose writing goroutine is held up for 50 ms.
		}
		if used := api.Connections(); used > most {
			t.Errorf("%d connections", used)
		}
		expectHolder(t, api, "", "web")
	})
}

func TestStandbyMakesOneCall(t *testing.T) {
	t.Parallel()
	api := apitest.New(t)
	connected(t, api).preStop(longGrace)
	equal(t, api.Trace(), "leader 404")
}

// The kubelet drops the hook's output, so the Lease is the record of who freed it.
func TestWritesNameTheShimAndThePod(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	connected(t, api).preStop(longGrace)
	calls := api.Calls()
	format := regexp.MustCompile(`^` + apitest.PodUID + `/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$`)
	equal(t, format.MatchString(apitest.MarkOf(calls[2].Body)), true)
	for _, call := range calls[2:] {
		equal(t, call.Query.Get("fieldManager"), "lease-handoff-shim")
	}
}

func TestReleaseChangesThreeFields(t *testing.T) {
	type variant struct{ method, clear string }
	each(t, map[string]variant{
		"update, blank": {http.MethodPut, "blank"}, "update, remove": {http.MethodPut, "remove"},
		"patch, blank": {http.MethodPatch, "blank"}, "patch, remove": {http.MethodPatch, "remove"},
	}, func(t *testing.T, v variant) {
		api := apitest.New(t, "web")
		api.Methods = []string{v.method}
		api.Leader["locks"].([]apitest.Object)[0]["clear"] = v.clear
		api.Patch("web", apitest.Object{
			"metadata": apitest.Object{"annotations": apitest.Object{"note": `<"é">`}},
			"spec":     apitest.Object{"futureField": json.Number("9007199254740993")},
		})
		want := api.Lease("web")
		connected(t, api).preStop(longGrace)

		want["metadata"].(apitest.Object)["resourceVersion"] = "4"
		spec := want["spec"].(apitest.Object)
		spec["holderIdentity"], spec["leaseDurationSeconds"] = "", json.Number("1")
		spec["renewTime"] = "2020-05-06T06:05:52.120000Z" // 137 s and an hour earlier
		if v.clear == "remove" {
			delete(spec, "holderIdentity")
		}
		if got := api.Lease("web"); !reflect.DeepEqual(got, want) {
			t.Errorf("\n got %v\nwant %v", got, want)
		}
	})
}

func TestRoleWithoutUpdateCostsOneCall(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	api.Methods = []string{http.MethodPatch}
	connected(t, api).preStop(longGrace)
	equal(t, api.Trace(), "leader 200, read 200, mark 403, mark 200, dry-run 403, release 200")
}

func TestRenewalAtAnyStepIsReadAgain(t *testing.T) {
	steps := map[string]apitest.Step{"mark": apitest.SetMark, "dry run": apitest.DryRun, "release": apitest.Release}
	each(t, steps, func(t *testing.T, step apitest.Step) {
		api := apitest.New(t, "web")
		meddle(api, step, apitest.Object{"spec": apitest.Object{"renewTime": "2020-05-06T09:02:17.000000Z"}})
		connected(t, api).preStop(longGrace)
		contains(t, api.Trace(), fmt.Sprintf("%s 409, read 200, %[1]s ", step))
		expectHolder(t, api, "", "web")
		equal(t, apitest.Text(api.Lease("web"), "spec", "renewTime"), "2020-05-06T08:00:00.000000Z")
	})
}

func TestSuccessorAtAnyStepKeepsTheLock(t *testing.T) {
	each(t, map[string]apitest.Step{
		"read": apitest.Read, "mark": apitest.SetMark, "dry run": apitest.DryRun, "release": apitest.Release,
	}, func(t *testing.T, step apitest.Step) {
		api := apitest.New(t, "web")
		meddle(api, step, heldBy(apitest.Holder+"0"))
		contains(t, connected(t, api).preStop(longGrace).stderr, "locks released: 0")
		equal(t, apitest.Text(api.Lease("web"), "spec", "holderIdentity"), apitest.Holder+"0")
		// The fence would refuse it too, but the shim must not even try.
		for _, call := range api.Calls() {
			if call.Step == apitest.Release && call.Code != http.StatusConflict {
				t.Errorf("tried to release: %s", api.Trace())
			}
		}
	})
}

func TestNamesakeThatRenewsAfterTheFenceKeepsTheLock(t *testing.T) {
	const current, stale = "/2020-05-06T07:00:00.000001Z/" + apitest.Holder, "/2020-05-06T06:00:00.000000Z/" + apitest.Holder
	type renewal struct{ stamp, holder string }
	each(t, map[string]renewal{
		"shared":        {"shared:another:1" + current, apitest.Holder},
		"another pod":   {"another" + current, apitest.Holder},
		"not a pod":     {"not-a-pod" + current, apitest.Holder},
		"the pod's own": {apitest.PodUID + current, ""},
		"a stale stamp": {"another" + stale, ""},
	}, func(t *testing.T, r renewal) {
		api := apitest.NewWaiting(t, "web", "other")
		meddle(api, apitest.DryRun, annotated(apitest.Object{apitest.Stamp: r.stamp}))
		connected(t, api).preStop(longGrace)
		equal(t, apitest.HolderOf(api.Lease("web")), r.holder)
		expectHolder(t, api, "", "other")
	})
}

func TestDeletedLeaseDoesNotHoldUpTheOthers(t *testing.T) {
	steps := map[string]apitest.Step{"read": apitest.Read, "mark": apitest.SetMark, "release": apitest.Release}
	each(t, steps, func(t *testing.T, step apitest.Step) {
		api := apitest.New(t, "web", "other")
		meddle(api, step, nil)
		contains(t, connected(t, api).preStop(longGrace).stderr, "locks released: 1\n")
		expectHolder(t, api, "", "other")
	})
}

func TestPassingFaultAtAnyStepIsRetried(t *testing.T) {
	type fault struct {
		step   apitest.Step
		answer *apitest.Answer
		landed bool
	}
	faults := map[string]fault{}
	for _, step := range []apitest.Step{apitest.ReadLeader, apitest.Read, apitest.SetMark, apitest.DryRun, apitest.Release} {
		faults[string(step)+" is throttled"] = fault{step, apitest.Refusal(429, "too many requests"), false}
		faults[string(step)+" meets a proxy's page"] = fault{step, &apitest.Answer{Code: 502, Body: "<html>"}, false}
		faults[string(step)+" loses its answer"] = fault{step, apitest.Cut, true}
	}
	each(t, faults, func(t *testing.T, f fault) {
		api := apitest.New(t, "web")
		hook := &api.Before
		if f.landed {
			hook = &api.After
		}
		*hook = once(f.step, func() *apitest.Answer { return f.answer })
		connected(t, api).preStop(longGrace)
		contains(t, api.Trace(), fmt.Sprint(f.step, " ", f.answer.Code))
		expectHolder(t, api, "", "web")
	})
}

func TestManyLocksNeedOneMarkAndOneProof(t *testing.T) {
	each(t, map[string]bool{"HTTP2": false, "HTTP1": true}, func(t *testing.T, http1 bool) {
		var names []string
		for i := range 40 {
			names = append(names, fmt.Sprint("bucket-", i))
		}
		api := apitest.New(t, names...)
		api.HTTP1 = http1
		connected(t, api).preStop(longGrace)
		expectHolder(t, api, "", names...)
		equal(t, len(api.Calls()), 3+2*len(names))
	})
}

func TestOnlyLocksStillHeldAreReleased(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "a", "b", "c", "d")
	api.Patch("a", heldBy("web-2"))
	api.Patch("c", heldBy("web-2"))
	connected(t, api).preStop(longGrace)
	expectHolder(t, api, "web-2", "a", "c")
	expectHolder(t, api, "", "b", "d")
}

func TestRefusedReleaseDoesNotHoldUpTheOthers(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "a", "b", "c")
	api.Before = func(call apitest.Call) *apitest.Answer {
		if call.Step == apitest.Release && call.Lease == "b" {
			return apitest.Refusal(403, apitest.FenceMessage)
		}
		return nil
	}
	contains(t, connected(t, api).preStop(longGrace).stderr, "locks released: 2: locks/b:")
	expectHolder(t, api, "", "a", "c")
}

// The kubelet starts the hooks of all containers together.
func TestSeveralShimsReleaseEachLockOnce(t *testing.T) {
	t.Parallel()
	const shims = 4
	api := apitest.New(t, "a", "b", "c")
	api.FenceDelay = shims
	var arrived, running sync.WaitGroup
	arrived.Add(shims)
	api.Before = func(call apitest.Call) *apitest.Answer {
		if call.Step == apitest.ReadLeader {
			arrived.Done()
			arrived.Wait()
		}
		return nil
	}
	c := connected(t, api)
	for range shims {
		running.Go(func() { c.preStop(longGrace) })
	}
	running.Wait()
	expectHolder(t, api, "", "a", "b", "c")
	releases := 0
	for _, call := range api.Calls() {
		if call.Step == apitest.Release && call.Code == http.StatusOK {
			releases++
		}
	}
	equal(t, releases, 3)
}
