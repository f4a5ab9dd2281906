package main

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"lease-handoff.io/shim/internal/apitest"
)

// These tests are of the release step, when the wait has ended and left something behind.

func TestOfferedLeaseIsMarkedAndReleasedOnceWithdrawn(t *testing.T) {
	type variant struct {
		method string
		after  time.Duration
	}
	eachTimed(t, map[string]variant{
		"update, before the fence": {http.MethodPut, 0}, "update, after it": {http.MethodPut, time.Second},
		"patch, before the fence": {http.MethodPatch, 0}, "patch, after it": {http.MethodPatch, time.Second},
	}, func(t *testing.T, v variant) {
		api := apitest.NewWaiting(t, "web")
		api.Methods = []string{v.method}
		api.Offer("web")
		if v.after == 0 {
			api.Before = at(apitest.DryRun, func() { api.Withdraw("web") })
		} else {
			time.AfterFunc(v.after, func() { api.Withdraw("web") })
		}
		timed(t, api, usualGrace)
		contains(t, writes(api), "mark 200, dry-run 4")
		equal(t, strings.Count(writes(api), "release"), 1)
		expectSettled(t, api, "", "web")
	})
}

func TestFencedPodReleasesWhatNamesItAndLeavesItsOffers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := apitest.NewWaiting(t, "offered", "taken", "retaken")
		api.Offer("offered")
		api.Patch("taken", heldBy("web-2"))
		// The webhook missed this renewal, which left the label behind.
		api.Offer("retaken")
		api.Patch("retaken", heldBy(apitest.Holder))
		equal(t, timed(t, api, usualGrace), 1500*time.Millisecond)
		equal(t, writes(api), releaseWrites)
		expectOffered(t, api, "offered")
		expectHolder(t, api, "web-2", "taken")
		expectSettled(t, api, "", "retaken")
	})
}

func TestBlankLeaseThatThePodDoesNotOfferIsLeftAlone(t *testing.T) {
	eachTimed(t, map[string]apitest.Object{
		"another pod's offer": labelled(apitest.Object{apitest.Offered: "another"}),
		"released by the app": specified(apitest.Object{"leaseDurationSeconds": 1}),
	}, func(t *testing.T, patch apitest.Object) {
		api := apitest.NewWaiting(t, "web")
		api.Offer("web")
		api.Patch("web", patch)
		timed(t, api, usualGrace)
		equal(t, api.Trace(), "leader 200, read 200")
	})
}

func TestNothingIsReleasedAfterAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := apitest.NewWaiting(t, "web")
		stop(api)()
		timed(t, api, usualGrace)
		equal(t, api.Trace(), "leader 200")
	})
}
