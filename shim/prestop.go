package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"lease-handoff.io/shim/internal/handoff"
	"lease-handoff.io/shim/internal/kube"
)

// Strings in variables, so that the tests can link in their own. The app's environment cannot change them.
var (
	accountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	// With the time to start the shim, this keeps the promise that no shutdown is held up for more than 2 s.
	longestHandoff = "1.5s"
)

// preStop runs the app's own hook, then the handoff. Nothing in the handoff changes the exit status.
func preStop(args []string) int {
	started := time.Now()
	// Unlike Ignore, this is not passed on to the app's hook. It keeps a closed stderr from ending the shim.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	opts, err := parseArgs(args)
	status, ownErr := opts.own()
	if ownErr != nil {
		say("the app's own hook failed: %v", ownErr)
	}
	released := 0
	if err == nil {
		released, err = handOff(opts.grace - time.Since(started))
	}
	if err != nil {
		say("locks released: %d: %v", released, err)
	} else {
		say("locks released: %d", released)
	}
	return status
}

func handOff(graceLeft time.Duration) (int, error) {
	longest, err := time.ParseDuration(longestHandoff)
	if err != nil {
		return 0, err
	}
	budget, err := handoff.NewBudget(time.Now(), graceLeft, longest)
	if err != nil {
		return 0, err
	}
	podUID := os.Getenv("LEASE_HANDOFF_POD_UID")
	if podUID == "" {
		return 0, errors.New("LEASE_HANDOFF_POD_UID is not set")
	}
	api, err := kube.InCluster(accountDir)
	if err != nil {
		return 0, err
	}
	return handoff.Run(api, podUID, budget)
}
