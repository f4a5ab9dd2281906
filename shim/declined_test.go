package main

import (
	"testing"
	"time"

	"lease-handoff.io/shim/internal/apitest"
)

// With this the patient shim would wait for the fence for longer than the harness lets it live.
const endlessGrace = "--grace=3600"

func TestDeclinedMarkEndsTheHandoffAtOnce(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web", "other")
	api.FenceDelay = never
	api.Before = at(apitest.DryRun, decline(api))
	contains(t, connected(t, api).preStop(endlessGrace).stderr, "not being deleted")
	equal(t, api.Trace(), "leader 200, read 200, mark 200, dry-run 409, read 200, unmark 200")
	expectSettled(t, api, apitest.Holder, "web", "other")
}

func TestDeclinedMarkOfAnotherContainerCountsToo(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	theirs := apitest.PodUID + "/" + time.Now().Add(5*time.Minute).UTC().Format(time.RFC3339)
	api.Patch("web", annotated(apitest.Object{apitest.Mark: theirs, apitest.Declined: theirs}))
	connected(t, api).preStop(endlessGrace)
	equal(t, writes(api), "unmark 200")
	expectSettled(t, api, apitest.Holder, "web")
}

func TestAnswerToAnotherMarkIsIgnored(t *testing.T) {
	const expired, foreign = apitest.PodUID + "/2020-01-01T00:00:00.000Z", "another/2999-01-01T00:00:00.000Z"
	each(t, map[string]apitest.Object{
		"an earlier kill's":     {apitest.Mark: expired, apitest.Declined: expired},
		"another pod's":         {apitest.Mark: foreign, apitest.Declined: foreign},
		"one that is not there": {apitest.Declined: apitest.PodUID + "/2999-01-01T00:00:00.000Z"},
	}, func(t *testing.T, annotations apitest.Object) {
		api := apitest.New(t, "web")
		api.Patch("web", annotated(annotations))
		connected(t, api).preStop(longGrace)
		equal(t, writes(api), releaseWrites)
		expectSettled(t, api, "", "web")
	})
}

func TestPodThatIsFencedAfterADeclinedMarkStillFreesItsLock(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	api.FenceDelay = never
	api.Before = chain(at(apitest.DryRun, decline(api)), at(apitest.Unmark, api.RaiseFence))
	connected(t, api).preStop(endlessGrace)
	contains(t, api.Trace(), "unmark 403, release 200")
	expectSettled(t, api, "", "web")
}

func TestDeclinedMarkThatCannotBeRemovedDoesNotHoldTheShim(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	api.FenceDelay = never
	api.Before = chain(at(apitest.DryRun, decline(api)), always(apitest.Unmark, apitest.Refusal(401, "Unauthorized")))
	connected(t, api).preStop(endlessGrace)
	equal(t, writes(api), "mark 200, dry-run 409, unmark 401")
}
