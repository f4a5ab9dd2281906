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
		"--grace=30 --wait=90 --followers=2", "--grace=30 --follow=9223372036854775807 -- --wait=1", "--wait=1 --follow=1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, " ")
		opts, err := parseArgs(args)
		if opts.own == nil || opts.grace < 0 || opts.wait < 0 || opts.followers < 0 {
			t.Fatalf("%+v", opts)
		}
		// The app's command never reads as our flags.
		if end := slices.Index(args, "--"); end >= 0 {
			ours, ourErr := parseArgs(args[:end])
			equal(t, opts.grace, ours.grace)
			equal(t, opts.role, ours.role)
			equal(t, err == nil, ourErr == nil)
		}
	})
}
