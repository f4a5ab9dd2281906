package main

import (
	"crypto/rand"
	"net"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lease-handoff.io/shim/internal/apitest"
	"lease-handoff.io/shim/internal/together"
)

const longFollow = "--follow=3600"

// The socket is the machine's, so each test needs a pod of its own.
func waitingPod(t *testing.T) (api *apitest.Server, lead, sidecar *container) {
	api = apitest.NewWaitingAs(t, rand.Text(), "web")
	api.After = at(apitest.WaitMark, offer(api))
	sidecar = bare(t)
	sidecar.env = append(sidecar.env, "LEASE_HANDOFF_POD_UID="+api.UID)
	return api, connected(t, api), sidecar
}

// fakeLead listens in the lead's place.
func fakeLead(t *testing.T, api *apitest.Server) net.Listener {
	listener, err := net.Listen("unix", "@lease-handoff.io/"+api.UID)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func (c *container) start(args ...string) *exec.Cmd {
	cmd := c.command(append([]string{"pre-stop"}, args...)...)
	must(c.t, cmd.Start())
	return cmd
}

func TestFollowersWaitUntilTheLeadHasReleased(t *testing.T) {
	t.Parallel()
	api, lead, sidecar := waitingPod(t)
	api.Before = atPoll(4, endWait(api))
	var running sync.WaitGroup
	for range 2 {
		running.Go(func() {
			equal(t, sidecar.preStop(longGrace, longFollow, "--", "echo", "ran"), result{stdout: "ran\n"})
			equal(t, writes(api), "wait-mark 200, "+releaseWrites)
		})
	}
	lead.preStop(longGrace, longWait, "--followers=2")
	running.Wait()
}

func TestLeadLingersForAFollowerThatIsLate(t *testing.T) {
	t.Parallel()
	api, lead, sidecar := waitingPod(t)
	api.PatchLeader(nil)
	asked := make(chan struct{})
	api.After = at(apitest.ReadLeader, func() { close(asked) })
	cmd := lead.start(longGrace, longWait, "--followers=1")
	<-asked
	equal(t, sidecar.preStop(longGrace, longFollow), result{})
	must(t, cmd.Wait())
}

func TestFollowersOwnHookRunsWhenTheWaitEnds(t *testing.T) {
	t.Parallel()
	api, _, sidecar := waitingPod(t)
	listener := fakeLead(t, api)
	go func() {
		if connection, err := listener.Accept(); err == nil {
			time.Sleep(time.Second)
			sidecar.write("over", "")
			_ = connection.Close()
		}
	}()
	got := sidecar.run("pre-stop", longGrace, longFollow, "--", "sh", "-c", "[ -e over ] && exit 7")
	equal(t, got, result{status: 7})
}

// The lead's own hook outlives it here, and must not have inherited the socket.
func TestKilledLeadFreesItsFollowers(t *testing.T) {
	t.Parallel()
	api, lead, _ := waitingPod(t)
	cmd := lead.command("pre-stop", longGrace, longWait, "--followers=1", "--", "sh", "-c", "touch began; cat")
	stdin, err := cmd.StdinPipe()
	must(t, err)
	defer stdin.Close()
	must(t, cmd.Start())
	for start := time.Now(); !lead.has("began") && time.Since(start) < time.Minute; {
		time.Sleep(10 * time.Millisecond)
	}
	var killed atomic.Bool
	time.AfterFunc(time.Second, func() {
		killed.Store(true)
		_ = cmd.Process.Kill()
	})
	_, err = together.Follow(api.UID, time.Now(), time.Now().Add(time.Minute))
	equal(t, err, nil)
	equal(t, killed.Load(), true)
	_ = cmd.Wait()
}

// A liveness probe kills one container.
func TestContainerThatIsKilledAloneDoesNotWaitForTheOthers(t *testing.T) {
	t.Parallel()
	api, lead, _ := waitingPod(t)
	api.PatchLeader(nil)
	lead.shim = timelyShim()
	contains(t, lead.preStop(longGrace, longFollow).stderr, "found no lead")
	equal(t, api.Trace(), "")
	lead.preStop(longGrace, longWait, "--followers=2")
	equal(t, longestSearch, "3s")
}

func TestFrozenLeadHoldsAFollowerOnlyForTheWait(t *testing.T) {
	t.Parallel()
	api, _, sidecar := waitingPod(t)
	fakeLead(t, api)
	started := time.Now()
	contains(t, sidecar.preStop(longGrace, "--follow=1").stderr, "the lead outlasted the wait")
	if took := time.Since(started); took < 3*time.Second {
		t.Errorf("gave the lead only %v", took)
	}
}

func TestLeadWaitsThoughItsSocketIsTaken(t *testing.T) {
	t.Parallel()
	api, lead, _ := waitingPod(t)
	fakeLead(t, api)
	api.Before = atPoll(1, stop(api))
	contains(t, lead.preStop(longGrace, longWait, "--followers=1").stderr, "cannot hold the other containers")
	expectOffered(t, api, "web")
}
