package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"lease-handoff.io/shim/internal/grace"
	"lease-handoff.io/shim/internal/handoff"
	"lease-handoff.io/shim/internal/kube"
	"lease-handoff.io/shim/internal/together"
)

// These are string variables so that tests can set them with the linker. The app's environment cannot change them.
var (
	accountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	shimFolder = "/.lease-handoff"
	// With the time to start the shim, this keeps the promise that no shutdown is held up for more than 2 s.
	longestHandoff = "1.5s"
	// How long a pod that may wait keeps trying when the controller or the API server does not answer.
	longestSilence = "5s"
	// How long a follower looks for the lead. All hooks start together, but on a busy node seconds apart.
	// It is the shortest wait plus the overtime.
	longestSearch = "3s"
)

// A shutdown may be held up for this long beyond the wait. The lead needs that time to release.
const overtime = 2 * time.Second

const uidVariable = "LEASE_HANDOFF_POD_UID"

var errNoUID = errors.New(uidVariable + " is not set")

// A hook is one run of pre-stop.
type hook struct {
	options
	started time.Time
	podUID  string
	keeper  grace.Keeper
}

// preStop runs the app's own hook, then the wait and the release. Nothing in those changes the exit status.
func preStop(args []string) int {
	started := time.Now()
	// Catch SIGPIPE, so that a closed stderr cannot end the shim. signal.Ignore would be inherited by the app's hook.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	opts, err := parseArgs(args)
	h := hook{options: opts, started: started, podUID: os.Getenv(uidVariable), keeper: grace.None}
	// The pod's period is lengthened even if a flag that this shim does not know rules out the wait.
	if h.role != alone && (err == nil || h.grace > 0) {
		h.keeper = startKeeper(h.grace)
		defer h.keeper.Done()
	}
	if err == nil && h.podUID == "" {
		err = errNoUID
	}
	switch {
	case err != nil:
		defer report(0, err)
		return h.runOwn(0)
	case h.role == follower:
		return h.follow()
	default:
		return h.lead()
	}
}

func (h hook) runOwn(spent time.Duration) (status int) {
	h.keeper.Count(spent, func() {
		var err error
		if status, err = h.own(); err != nil {
			say("the app's own hook failed: %v", err)
		}
	})
	return status
}

// follow runs the app's own hook only after the wait, because it often drains a proxy that the leader works through.
func (h hook) follow() int {
	spent, err := together.Follow(h.podUID, h.started.Add(linkedDuration(longestSearch)), h.started.Add(h.wait+overtime))
	if err != nil {
		say("%v", err)
	}
	return h.runOwn(spent)
}

// lead runs in the container that waits for a successor, and in every container of a pod that does not wait.
func (h hook) lead() int {
	dismiss, err := together.Lead(h.podUID, h.followers, h.started.Add(linkedDuration(longestSearch)/6))
	if err != nil {
		say("cannot hold the other containers: %v", err)
	}
	status := h.runOwn(0)
	spent := time.Since(h.started)
	defer dismiss(spent)
	if api, err := kube.InCluster(accountDir); err != nil {
		report(0, err)
	} else {
		report(h.handOver(api))
	}
	return status
}

func (h hook) handOver(api *kube.Client) (released int, err error) {
	if h.role == lead {
		release, why := handoff.Wait(api, h.podUID, h.started.Add(h.wait), linkedDuration(longestSilence))
		if !release {
			return 0, why
		}
		say("not waiting: %v", why)
	}
	// Time within the wait is not taken from the app's own grace period.
	graceLeft := h.grace - max(time.Since(h.started)-h.wait, 0)
	budget, err := handoff.NewBudget(time.Now(), graceLeft, linkedDuration(longestHandoff))
	if err != nil {
		return 0, err
	}
	return handoff.Release(api, h.podUID, budget)
}

func report(released int, err error) {
	if err != nil {
		say("locks released: %d: %v", released, err)
	} else {
		say("locks released: %d", released)
	}
}

// linkedDuration gives 0 for a value that was linked in wrongly. That leaves no time to do anything.
func linkedDuration(text string) time.Duration {
	duration, _ := time.ParseDuration(text)
	return duration
}
