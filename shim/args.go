package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"lease-handoff.io/shim/internal/ownhook"
)

type options struct {
	grace time.Duration
	own   ownhook.Hook
}

// parseArgs reads the arguments of pre-stop. Even with an error it returns the app's own hook, which must run.
//
// An unknown flag comes from a webhook that is newer than this shim. It may restrict the handoff, so it is an
// error, and the locks wait for the exit. For this to work, a new flag must be one word: --name=value.
func parseArgs(args []string) (options, error) {
	opts := options{own: ownhook.None}
	graceErr := errors.New("--grace is missing")
	var unknown error
	for i, arg := range args {
		if arg == "--" {
			opts.own = ownhook.Exec(args[i+1:])
			break
		}
		switch name, value, _ := strings.Cut(arg, "="); name {
		case "--grace":
			opts.grace, graceErr = parseSeconds(name, value)
		case "--sleep":
			opts.own = sleepHook(name, value)
		case "--http-get":
			opts.own = ownhook.HTTPGet(value)
		default:
			unknown = fmt.Errorf("unknown argument %q", arg)
		}
	}
	return opts, errors.Join(unknown, graceErr)
}

func sleepHook(flag, value string) ownhook.Hook {
	duration, err := parseSeconds(flag, value)
	if err != nil {
		return func() (int, error) { return ownhook.Failed, err }
	}
	return ownhook.Sleep(duration)
}

func parseSeconds(flag, value string) (time.Duration, error) {
	seconds, err := strconv.ParseUint(value, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s wants whole seconds, not %q", flag, value)
	}
	// The API accepts any int64, which overflows as nanoseconds.
	return time.Duration(min(seconds, math.MaxInt32)) * time.Second, nil
}
