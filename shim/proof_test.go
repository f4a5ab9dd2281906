package main

import (
	"strings"
	"testing"
	"time"

	"lease-handoff.io/shim/internal/apitest"
)

const never = -1

func TestWaitsForTheFence(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	api.FenceDelay = 2
	connected(t, api).preStop(longGrace)
	equal(t, api.Trace(), "leader 200, read 200, mark 200, dry-run 200, dry-run 200, dry-run 403, release 200")
}

// A liveness kill runs the hook too. Nobody fences that pod.
func TestWithoutFenceTheLeaseIsLeftAsItWas(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	api.FenceDelay = never
	contains(t, connected(t, api).preStop(shortGrace).stderr, "locks released: 0")
	contains(t, api.Trace(), "mark 200, dry-run 200")
	expectHolder(t, api, apitest.Holder, "web")
	equal(t, apitest.Text(api.Lease("web"), "spec", "renewTime"), "2020-05-06T07:08:09.120000Z")
}

func TestNoOtherAnswerIsProof(t *testing.T) {
	t.Parallel()
	answers := []*apitest.Answer{
		apitest.Refusal(403, `leases.coordination.k8s.io "lease-handoff-fence" is forbidden: User cannot update it`),
		apitest.Refusal(403, strings.ReplaceAll(apitest.FenceMessage, "-fence'", "-fence-2'")),
		apitest.Refusal(403, `admission webhook "lease-handoff-fence" denied the request`),
		apitest.Refusal(422, apitest.FenceMessage),
		apitest.Refusal(500, apitest.FenceMessage),
		apitest.Refusal(200, apitest.FenceMessage),
		apitest.Refusal(401, "Unauthorized"),
		{Code: 403, Body: apitest.FenceMessage},
		apitest.Cut,
	}
	next := make(chan *apitest.Answer, len(answers))
	for _, answer := range answers {
		next <- answer
	}
	close(next)
	api := apitest.New(t, "web")
	api.Before = func(call apitest.Call) *apitest.Answer {
		if call.Step == apitest.DryRun {
			return <-next
		}
		return nil
	}
	connected(t, api).preStop(longGrace)
	// Nor does any of them make the shim give up while the fence may be rising.
	equal(t, len(next), 0)
	expectHolder(t, api, "", "web")
}

func TestRefusedMarkEndsTheHandoff(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	api.Methods = nil
	contains(t, connected(t, api).preStop(longGrace).stderr, "403")
	equal(t, api.Trace(), "leader 200, read 200, mark 403, mark 403")
}

func TestRefusalOfTheMarkByTheFenceIsProof(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	api.RaiseFence()
	connected(t, api).preStop(longGrace)
	equal(t, api.Trace(), "leader 200, read 200, mark 403, release 200")
}

func TestFenceThatRisesAsTheShimGivesUpStillFreesTheLock(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	api.FenceDelay = never
	api.Before = once(apitest.Unmark, func() *apitest.Answer {
		api.RaiseFence()
		return nil
	})
	connected(t, api).preStop(shortGrace)
	contains(t, api.Trace(), "unmark 403, release 200")
}

func TestMarkThatGotNoAnswerIsRemoved(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	api.FenceDelay = never
	api.After = always(apitest.SetMark, apitest.Hang)
	connected(t, api).preStop(shortGrace)
	equal(t, api.Trace(), "leader 200, read 200, mark 0, read 200, unmark 200")
	expectHolder(t, api, apitest.Holder, "web")
}

func TestMarkIsRemovedFromASuccessorsLease(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	api.FenceDelay = never
	meddle(api, apitest.DryRun, heldBy("web-2"))
	connected(t, api).preStop(longGrace)
	expectHolder(t, api, "web-2", "web")
}

func TestMarkThatARenewalDroppedIsSetAgain(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	api.FenceDelay = 1
	meddle(api, apitest.DryRun, markedWith(nil))
	connected(t, api).preStop(longGrace)
	contains(t, api.Trace(), "dry-run 409, read 200, mark 200")
	expectHolder(t, api, "", "web")
}

func TestUselessMarkIsReplaced(t *testing.T) {
	each(t, map[string]string{
		"expired":       apitest.PodUID + "/2020-01-01T00:00:00.000Z",
		"another pod's": "another/2999-01-01T00:00:00.000Z",
		"no mark":       "yes",
		"for the wait":  apitest.PodUID + "/2999-01-01T00:00:00.000Z/wait",
	}, func(t *testing.T, mark string) {
		api := apitest.New(t, "web")
		api.Patch("web", markedWith(mark))
		connected(t, api).preStop(longGrace)
		equal(t, api.Trace(), "leader 200, read 200, mark 200, dry-run 403, release 200")
	})
}

func TestMarkOfAShimThatWaitsLongerIsLeft(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	api.FenceDelay = never
	theirs := apitest.PodUID + "/" + time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	meddle(api, apitest.DryRun, markedWith(theirs))
	connected(t, api).preStop(shortGrace)
	equal(t, apitest.MarkOf(api.Lease("web")), theirs)
}
