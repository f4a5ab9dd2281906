package main

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"lease-handoff.io/shim/internal/grace"
	"lease-handoff.io/shim/internal/handoff"
	"lease-handoff.io/shim/internal/kube"
)

// keepCommand is not in the usage, since only the hook runs it.
const keepCommand = "keep-grace"

const longestAnswer = 3 * time.Second

func startKeeper(period time.Duration) grace.Keeper {
	keeper, err := grace.Start(keepCommand, fmt.Sprint(int64(period/time.Second)))
	if err != nil {
		say("cannot keep the app's own grace period: %v", err)
	}
	return keeper
}

// keep is the process that the hook leaves behind. Without a token or an answer, the app's own period stands.
func keep(seconds string) error {
	period, err := parseSeconds(keepCommand, seconds)
	if err != nil {
		return err
	}
	container, err := grace.OwnContainer(shimFolder)
	if err != nil {
		return err
	}
	// Not at once: the hook needs the container's CPU now, and most containers end before there is anything to ask.
	connect := sync.OnceValues(func() (*kube.Client, error) { return kube.InCluster(accountDir) })
	grace.Keep(container, period, os.Stdin, func() bool {
		api, err := connect()
		ctx, cancel := context.WithTimeout(context.Background(), longestAnswer)
		defer cancel()
		return err == nil && handoff.HasLongerGrace(ctx, api, os.Getenv(uidVariable))
	})
	return nil
}
