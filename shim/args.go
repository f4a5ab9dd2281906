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

// A role is a container's part in the pod's wait for a successor.
type role int

const (
	alone    role = iota // The pod does not wait.
	lead                 // This container's shim waits for a successor.
	follower             // This container only stays up for as long as the lead does.
)

type options struct {
	// grace is the app's own grace period. The pod's is longer by wait.
	grace     time.Duration
	role      role
	wait      time.Duration
	followers int
	own       ownhook.Hook
}

// parseArgs reads the arguments of pre-stop. Even with an error it returns the app's own hook, which must run.
//
// An unknown flag comes from a webhook that is newer than this shim. It may restrict the handoff, so it is an
// error, and the locks wait for the exit. For this to work, a new flag must be one word: --name=value.
func parseArgs(args []string) (options, error) {
	opts := options{own: ownhook.None}
	graceErr := errors.New("--grace is missing")
	var problems []error
	for i, arg := range args {
		if arg == "--" {
			opts.own = ownhook.Exec(args[i+1:])
			break
		}
		switch name, value, _ := strings.Cut(arg, "="); name {
		case "--wait":
			problems = append(problems, opts.setRole(lead, name, value))
		case "--follow":
			problems = append(problems, opts.setRole(follower, name, value))
		case "--followers":
			problems = append(problems, opts.setFollowers(value))
		case "--grace":
			opts.grace, graceErr = parseSeconds(name, value)
		case "--sleep":
			opts.own = sleepHook(name, value)
		case "--http-get":
			opts.own = ownhook.HTTPGet(value)
		default:
			problems = append(problems, fmt.Errorf("unknown argument %q", arg))
		}
	}
	if opts.followers > 0 && opts.role != lead {
		problems = append(problems, errors.New("--followers needs --wait"))
	}
	return opts, errors.Join(append(problems, graceErr)...)
}

func (o *options) setRole(r role, flag, value string) (err error) {
	if o.role != alone && o.role != r {
		return errors.New("--wait and --follow rule each other out")
	}
	o.role = r
	o.wait, err = parseSeconds(flag, value)
	return err
}

func (o *options) setFollowers(value string) error {
	count, err := strconv.ParseUint(value, 10, 16)
	if err != nil {
		return fmt.Errorf("--followers wants a number of containers, not %q", value)
	}
	o.followers = int(count)
	return nil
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
