package main

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"lease-handoff.io/shim/internal/apitest"
)

// The harness kills the shim long before this ends, so a test passes only if something else ends the wait.
const longWait = "--wait=3600"

type hookOnCall = func(apitest.Call) *apitest.Answer

// offering is a server whose controller answers the mark on the Lease "web" with the offer.
func offering(t *testing.T) *apitest.Server {
	api := apitest.NewWaiting(t, "web")
	api.After = at(apitest.WaitMark, offer(api))
	return api
}

// atPoll runs action at the shim's nth read of the Leader since the one that followed its mark.
func atPoll(n int32, action func()) hookOnCall {
	var marked atomic.Bool
	var reads atomic.Int32
	return func(call apitest.Call) *apitest.Answer {
		if call.Step == apitest.WaitMark {
			marked.Store(true)
		}
		if call.Step == apitest.ReadLeader && marked.Load() && reads.Add(1) == n+1 {
			action()
		}
		return nil
	}
}

// chain asks every hook, and gives the first answer.
func chain(hooks ...hookOnCall) hookOnCall {
	return func(call apitest.Call) (answer *apitest.Answer) {
		for _, hook := range hooks {
			if given := hook(call); answer == nil {
				answer = given
			}
		}
		return answer
	}
}

// at is once for an action that gives no answer.
func at(step apitest.Step, action func()) hookOnCall {
	var done sync.Once
	return func(call apitest.Call) *apitest.Answer {
		if call.Step == step {
			done.Do(action)
		}
		return nil
	}
}

func offer(api *apitest.Server) func() {
	return func() {
		api.Offer("web")
		api.PatchLeader(apitest.Object{"phase": "offered"})
	}
}

func stop(api *apitest.Server) func() {
	return func() { api.PatchLeader(apitest.Object{"stop": true}) }
}

func endWait(api *apitest.Server) func() {
	return func() {
		api.Withdraw("web")
		api.PatchLeader(apitest.Object{"wait": "declined", "waitReason": "no-successor"})
	}
}

// decline answers the mark of the Lease "web" as the controller does for a pod that is not being deleted.
func decline(api *apitest.Server) func() {
	return func() {
		api.Patch("web", annotated(apitest.Object{apitest.Declined: apitest.MarkOf(api.Lease("web"))}))
	}
}

func annotated(annotations apitest.Object) apitest.Object {
	return apitest.Object{"metadata": apitest.Object{"annotations": annotations}}
}

func labelled(labels apitest.Object) apitest.Object {
	return apitest.Object{"metadata": apitest.Object{"labels": labels}}
}

func specified(spec apitest.Object) apitest.Object {
	return apitest.Object{"spec": spec}
}

// writes is the trace without the reads, whose number depends on the machine's speed.
func writes(api *apitest.Server) string {
	var kept []string
	for step := range strings.SplitSeq(api.Trace(), ", ") {
		if !strings.HasPrefix(step, "leader ") && !strings.HasPrefix(step, "read ") {
			kept = append(kept, step)
		}
	}
	return strings.Join(kept, ", ")
}

const releaseWrites = "mark 200, dry-run 403, release 200"

// expectSettled is expectHolder that also expects nothing of an offer or an answer to be left.
func expectSettled(t *testing.T, api *apitest.Server, holder string, leases ...string) {
	t.Helper()
	expectHolder(t, api, holder, leases...)
	for _, name := range leases {
		lease := api.Lease(name)
		left := apitest.Text(lease, "metadata", "labels", apitest.Offered) +
			apitest.Text(lease, "metadata", "annotations", apitest.Until) +
			apitest.Text(lease, "metadata", "annotations", apitest.Declined)
		if left != "" {
			t.Errorf("left %v after %s", lease, api.Trace())
		}
	}
}

func expectOffered(t *testing.T, api *apitest.Server, leases ...string) {
	t.Helper()
	for _, name := range leases {
		if lease := api.Lease(name); !apitest.IsOffered(lease) {
			t.Errorf("want an offer, got %v after %s", lease, api.Trace())
		}
	}
}
