package main

import (
	"slices"
	"strings"
	"testing"
)

func FuzzParseArgs(f *testing.F) {
	for _, seed := range []string{
		"--grace=30", "--grace=30 --sleep=5", "--grace=9223372036854775807", "--grace=-1", "--grace",
		`--grace=1 --http-get={"port":80}`, "--grace=30 -- sh --grace=x", "-- --grace=30", "--new=1 --grace=30", "",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, " ")
		opts, err := parseArgs(args)
		if opts.own == nil || opts.grace < 0 {
			t.Fatalf("%+v", opts)
		}
		// The app's command never reads as our flags.
		if end := slices.Index(args, "--"); end >= 0 {
			ours, ourErr := parseArgs(args[:end])
			equal(t, opts.grace, ours.grace)
			equal(t, err == nil, ourErr == nil)
		}
	})
}
