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

// A variable only so that the tests can link in another folder.
var accountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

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
	budget, err := handoff.NewBudget(time.Now(), graceLeft)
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
