package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"lease-handoff.io/shim/internal/apitest"
)

// The benchmark's part "throttled" has the times. These tests ask Go's runtime what it did.

func TestOneThreadRunsOnANodeWithManyCores(t *testing.T) {
	t.Parallel()
	c := bare(t)
	c.env = append(c.env, "GOMAXPROCS=192", "GODEBUG=schedtrace=10")
	trace := c.preStop(longGrace, "--sleep=1").stderr
	counts := regexp.MustCompile(`gomaxprocs=\d+`).FindAllString(trace, -1)
	equal(t, counts[len(counts)-1], "gomaxprocs=1")
}

func TestAppsSettingBringsNoGarbageCollection(t *testing.T) {
	t.Parallel()
	var leases []string
	for i := range 10 {
		leases = append(leases, fmt.Sprint("web-", i))
	}
	c := connected(t, apitest.New(t, leases...))
	c.env = append(c.env, "GOMAXPROCS=2", "GOGC=15", "GODEBUG=gctrace=1")
	trace := c.preStop(longGrace).stderr
	contains(t, trace, "locks released: 10\n")
	equal(t, strings.Count(trace, " MB goal"), 0)
}
