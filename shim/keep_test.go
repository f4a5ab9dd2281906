package main

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lease-handoff.io/shim/internal/apitest"
	"lease-handoff.io/shim/internal/together"
)

const (
	mountShim = `mount -t tmpfs none "$FOLDER"; `
	// The pipe stands for the runtime, which sends SIGTERM once nothing holds the hook's output open.
	runHook = `("$SHIM" pre-stop "$@" 2>&1 | cat; touch returned) & `

	goApp    = `exec "$SHIM" pre-stop --grace=1 --sleep=600`
	shellApp = `trap 'touch sigterm' TERM; while :; do sleep 600 & wait $!; done`
	// It exits by itself, with the status 0, well after the period of 4 s.
	survivor = `sleep 9`
)

// contain runs script as PID 1 of new namespaces, from where nothing can be signalled that the test did not start.
// It returns when that process ended, and whether by itself.
func (c *container) contain(script string, hookArgs ...string) (ended time.Time, byItself bool) {
	unshare := []string{"--user", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"}
	if output, err := exec.Command("unshare", append(unshare, "true")...).CombinedOutput(); err != nil {
		c.t.Skipf("no namespaces for this user: %v: %s", err, output)
	}
	must(c.t, os.MkdirAll(mountPoint(), 0o755))
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "unshare", append(append(unshare, "sh", "-c", script, "sh"), hookArgs...)...)
	var output bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.dir, &output, &output
	cmd.Env = append([]string{"SHIM=" + c.shim, "FOLDER=" + mountPoint()}, c.env...)
	err := cmd.Run()
	c.t.Logf("%v: %.2000s", err, &output)
	must(c.t, ctx.Err())
	return time.Now(), err == nil
}

// expectEnd expects the container to have ended that many seconds after the file was made, or up to 2 s later.
func (c *container) expectEnd(ended time.Time, seconds float64, file string) {
	c.t.Helper()
	info, err := os.Stat(filepath.Join(c.dir, file))
	must(c.t, err)
	// A shell makes the file, a moment after the event.
	took := ended.Sub(info.ModTime()).Seconds()
	c.t.Logf("ended %.2f s after %s", took, file)
	if took < seconds-0.5 || took > seconds+2 {
		c.t.Errorf("want %v s", seconds)
	}
}

func standby(t *testing.T) *container {
	api, c, _ := waitingPod(t)
	api.PatchLeader(nil)
	return c
}

func TestContainerEndsAtItsOwnGracePeriod(t *testing.T) {
	type ending struct {
		app, flags string
		seconds    float64
	}
	each(t, map[string]ending{
		"a Go program":           {goApp, "--grace=4 --wait=600", 4},
		"a shell":                {shellApp, "--grace=4 --wait=600", 4},
		"a follower":             {goApp, "--grace=4 --follow=600", 4},
		"its own hook counts":    {goApp, "--grace=7 --wait=600 --sleep=4", 3},
		"2 s are always left":    {goApp, "--grace=3 --wait=600 --sleep=3", 2},
		"a flag of a newer hook": {goApp, "--grace=4 --wait=600 --new=1", 4},
	}, func(t *testing.T, e ending) {
		c := standby(t)
		c.shim = timelyShim()
		ended, _ := c.contain(mountShim+runHook+e.app, strings.Fields(e.flags)...)
		c.expectEnd(ended, e.seconds, "returned")
	})
}

func TestLeadsOwnHookCountsForItsFollowers(t *testing.T) {
	t.Parallel()
	api, c, _ := waitingPod(t)
	api.PatchLeader(nil)
	dismiss, err := together.Lead(api.UID, 1, time.Now().Add(time.Minute))
	must(t, err)
	go dismiss(5 * time.Second)
	ended, _ := c.contain(mountShim+runHook+goApp, "--grace=8", "--follow=600")
	c.expectEnd(ended, 3, "returned")
}

func TestWaitDoesNotCountTowardTheGracePeriod(t *testing.T) {
	t.Parallel()
	api, c, _ := waitingPod(t)
	api.Before = at(apitest.WaitMark, func() { time.AfterFunc(5*time.Second, stop(api)) })
	ended, _ := c.contain(mountShim+runHook+goApp, "--grace=3", longWait)
	c.expectEnd(ended, 3, "returned")
	expectOffered(t, api, "web")
}

func TestContainerEndsThoughItsHookWasKilled(t *testing.T) {
	t.Parallel()
	c := standby(t)
	ended, _ := c.contain(mountShim+runHook+goApp, "--grace=3", longWait, "--", "sh", "-c", "kill -9 $PPID")
	c.expectEnd(ended, 3, "returned")
}

func TestHookThatRunsAgain(t *testing.T) {
	type rerun struct{ first, countsFrom string }
	each(t, map[string]rerun{
		"counts anew if the first was killed":   {`kill -9 $PPID`, "second"},
		"changes nothing if the first returned": {"true", "first"},
	}, func(t *testing.T, r rerun) {
		const twice = `("$SHIM" pre-stop "$@" -- sh -c "$FIRST"; touch first; sleep 3; "$SHIM" pre-stop "$@"; touch second) & `
		c := standby(t)
		c.env = append(c.env, "FIRST="+r.first)
		ended, _ := c.contain(mountShim+twice+goApp, "--grace=6", longWait)
		c.expectEnd(ended, 6, r.countsFrom)
	})
}

func TestOwnHookThatHangsIsCutShort(t *testing.T) {
	t.Parallel()
	c := standby(t)
	ended, _ := c.contain(mountShim+runHook+shellApp, "--grace=3", longWait, "--", "sh", "-c", "touch began; sleep 600")
	c.expectEnd(ended, 5, "began")
	equal(t, c.has("sigterm"), true)
}

func TestContainerIsLeftAlone(t *testing.T) {
	type setup struct {
		script, flags string
		longerGrace   bool
	}
	const apart = `unshare --mount sh -c '` + mountShim + `"$SHIM" pre-stop "$@"' sh "$@" & `
	each(t, map[string]setup{
		"in a pod that does not wait":    {mountShim + runHook, "--grace=4", false},
		"after a longer deletion":        {mountShim + runHook, "--grace=4 --wait=600", true},
		"if PID 1 is another container":  {apart, "--grace=4 --wait=600", false},
		"if the shim is in no container": {runHook, "--grace=4 --wait=600", false},
	}, func(t *testing.T, s setup) {
		api, c, _ := waitingPod(t)
		api.PatchLeader(apitest.Object{"wait": "declined", "release": "never", "longerGrace": s.longerGrace})
		_, byItself := c.contain(s.script+survivor, strings.Fields(s.flags+" -- touch ran")...)
		equal(t, byItself, true)
		equal(t, c.has("ran"), true)
	})
}
