package main

import (
	"bytes"
	"context"
	"encoding/pem"
	"flag"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"lease-handoff.io/shim/internal/apitest"
)

const (
	// Gives the patient shim a minute, which no healthy handoff comes near even on an overloaded machine.
	longGrace = "--grace=240"
	// For tests that wait for the deadline: 8 s, of which the last 1.6 s are for the clean-up.
	shortGrace = "--grace=32"
)

var buildDir string

// Both read their account from the working directory. The patient one is bounded by its grace period and its wait.
var (
	patientShim = linked("patient", "-X main.accountDir=account -X main.longestHandoff=1h "+
		"-X main.longestSilence=1h -X main.longestSearch=1m")
	timelyShim = linked("timely", "-X main.accountDir=account")
)

func TestMain(m *testing.M) {
	// The slow tests only sleep, so the number of cores is no measure.
	_ = flag.Set("test.parallel", "16")
	var err error
	if buildDir, err = os.MkdirTemp("", "shim-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

// mountPoint stands for the shim's folder. It is mounted only in a test's own namespaces, so no shim signals elsewhere.
func mountPoint() string { return filepath.Join(buildDir, "mount") }

func linked(name, flags string) func() string {
	return sync.OnceValue(func() string {
		path := filepath.Join(buildDir, name)
		flags := flags + " -X main.shimFolder=" + mountPoint()
		build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w "+flags, "-o", path, ".")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			panic(fmt.Sprintf("%v: %s", err, output))
		}
		return path
	})
}

// A container is what the shim finds around it. It inherits nothing from the test's environment.
type container struct {
	t    *testing.T
	shim string
	dir  string
	env  []string
}

// bare is a container without an API server.
func bare(t *testing.T) *container {
	return &container{t: t, shim: patientShim(), dir: t.TempDir(), env: []string{"PATH=/usr/bin:/bin"}}
}

func connected(t *testing.T, api *apitest.Server) *container {
	c, server := bare(t), api.Start()
	address, _ := url.Parse(server.URL)
	c.env = append(c.env,
		"KUBERNETES_SERVICE_HOST="+address.Hostname(),
		"KUBERNETES_SERVICE_PORT="+address.Port(),
		"LEASE_HANDOFF_POD_UID="+api.UID)
	c.write("account/token", apitest.Token)
	c.write("account/ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return c
}

func (c *container) write(name, content string) {
	path := filepath.Join(c.dir, name)
	must(c.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(c.t, os.WriteFile(path, []byte(content), 0o644))
}

func (c *container) has(name string) bool {
	_, err := os.Stat(filepath.Join(c.dir, name))
	return err == nil
}

func (c *container) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	c.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, c.shim, args...)
	cmd.Dir, cmd.Env = c.dir, c.env
	return cmd
}

type result struct {
	status         int
	stdout, stderr string
}

func (c *container) run(args ...string) result {
	var stdout, stderr bytes.Buffer
	cmd := c.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		c.t.Error(err)
	}
	c.t.Logf("%q: %s", args, &stderr)
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// preStop runs the hook, and expects it to succeed.
func (c *container) preStop(args ...string) result {
	c.t.Helper()
	got := c.run(append([]string{"pre-stop"}, args...)...)
	equal(c.t, got.status, 0)
	return got
}

// once runs action at the first call that is that step.
func once(step apitest.Step, action func() *apitest.Answer) func(apitest.Call) *apitest.Answer {
	var done sync.Once
	return func(call apitest.Call) (answer *apitest.Answer) {
		if call.Step == step {
			done.Do(func() { answer = action() })
		}
		return answer
	}
}

// meddle has another client patch the Lease "web" just before the first call that is that step.
func meddle(api *apitest.Server, step apitest.Step, patch apitest.Object) {
	api.Before = once(step, func() *apitest.Answer {
		api.Patch("web", patch)
		return nil
	})
}

func always(step apitest.Step, answer *apitest.Answer) func(apitest.Call) *apitest.Answer {
	return func(call apitest.Call) *apitest.Answer {
		if call.Step == step {
			return answer
		}
		return nil
	}
}

func heldBy(holder string) apitest.Object {
	return apitest.Object{"spec": apitest.Object{"holderIdentity": holder}}
}

func markedWith(mark any) apitest.Object {
	return apitest.Object{"metadata": apitest.Object{"annotations": apitest.Object{apitest.Mark: mark}}}
}

// expectHolder also expects that no mark is left.
func expectHolder(t *testing.T, api *apitest.Server, holder string, leases ...string) {
	t.Helper()
	for _, name := range leases {
		lease := api.Lease(name)
		if apitest.Text(lease, "spec", "holderIdentity") != holder || apitest.MarkOf(lease) != "" {
			t.Errorf("want the holder %q and no mark, got %v after %s", holder, lease, api.Trace())
		}
	}
}

// each runs test for every case, side by side.
func each[Case any](t *testing.T, cases map[string]Case, test func(*testing.T, Case)) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("\n got %#v\nwant %#v", got, want)
	}
}

func contains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q lacks %q", text, part)
	}
}
