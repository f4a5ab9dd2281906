package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"lease-handoff.io/shim/internal/apitest"
)

func TestOwnHookEndsBeforeTheFirstCall(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	c := connected(t, api)
	// The token appears only as the hook's last act.
	must(t, os.Rename(filepath.Join(c.dir, "account/token"), filepath.Join(c.dir, "token")))
	c.preStop(longGrace, "--", "sh", "-c", "sleep 1; mv token account/")
	expectHolder(t, api, "", "web")
}

// The kubelet stops the container after a failed hook too, so the handoff goes ahead.
func TestStatusIsTheOwnHooks(t *testing.T) {
	type hook struct {
		args   []string
		status int
	}
	each(t, map[string]hook{
		"failure":        {[]string{"--", "sh", "-c", "exit 7"}, 7},
		"signal":         {[]string{"--", "sh", "-c", "kill -9 $$"}, 137},
		"not on PATH":    {[]string{"--", "no-such-program"}, 127},
		"no such file":   {[]string{"--", "./no-such-program"}, 127},
		"not executable": {[]string{"--", "./account/token"}, 126},
		"no command":     {[]string{"--"}, 127},
		"no sleep":       {[]string{"--sleep=0"}, 0},
		"bad sleep":      {[]string{"--sleep=-1"}, 1},
		"bad request":    {[]string{"--http-get={"}, 1},
	}, func(t *testing.T, h hook) {
		api := apitest.New(t, "web")
		equal(t, connected(t, api).run(append([]string{"pre-stop", longGrace}, h.args...)...).status, h.status)
		expectHolder(t, api, "", "web")
	})
}

func TestArgumentsStayText(t *testing.T) {
	t.Parallel()
	got := bare(t).preStop(longGrace, "--", "printf", "[%s]", "$(PATH)", "$PATH", "*", "a b", "", "--", "--sleep=x", ";\n")
	equal(t, got.stdout, "[$(PATH)][$PATH][*][a b][][--][--sleep=x][;\n]")
}

func TestOwnHookInheritsUserEnvironmentAndDirectory(t *testing.T) {
	t.Parallel()
	c := bare(t)
	c.env = append(c.env, "APP=a=b c")
	c.write("here", "found\n")
	equal(t, c.preStop(longGrace, "--", "env").stdout, "PATH=/usr/bin:/bin\nAPP=a=b c\n")
	equal(t, c.preStop(longGrace, "--", "cat", "here").stdout, "found\n")
	equal(t, c.preStop(longGrace, "--", "id", "-u").stdout, fmt.Sprintln(os.Getuid()))
}

func TestProgramOnARelativePathEntryRuns(t *testing.T) {
	each(t, map[string]string{"dot": ".", "folder": "bin", "empty": ":/nowhere"}, func(t *testing.T, path string) {
		c := bare(t)
		must(t, os.Symlink(".", filepath.Join(c.dir, "bin")))
		must(t, os.Symlink("/bin/sh", filepath.Join(c.dir, "sh")))
		c.env = []string{"PATH=" + path}
		equal(t, c.preStop(longGrace, "--", "sh", "-c", "echo ran").stdout, "ran\n")
	})
}

func TestBackgroundChildDoesNotHoldUpTheHandoff(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	// The child keeps stdout open until the test closes the pipe that it reads.
	cmd := connected(t, api).command("pre-stop", longGrace, "--", "sh", "-c", "exec 3<&0; cat <&3 &")
	stdin, feed, err := os.Pipe()
	must(t, err)
	defer stdin.Close()
	defer feed.Close()
	cmd.Stdin = stdin
	must(t, cmd.Run())
	expectHolder(t, api, "", "web")
}

func TestClosedStderrDoesNotEndTheShim(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	cmd := connected(t, api).command("pre-stop", longGrace, "--", "no-such-program")
	reader, stderr, err := os.Pipe()
	must(t, err)
	defer stderr.Close()
	must(t, reader.Close())
	cmd.Stderr = stderr
	_ = cmd.Run()
	equal(t, cmd.ProcessState.ExitCode(), 127)
	expectHolder(t, api, "", "web")
}

func TestOwnHookStillDiesOfSIGPIPE(t *testing.T) {
	t.Parallel()
	equal(t, bare(t).run("pre-stop", longGrace, "--", "sh", "-c", "kill -PIPE $$").status, 141)
}
