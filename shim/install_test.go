package main

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Not parallel: the builds would starve the tests that have a deadline.
func TestBuildIsStaticAndSmall(t *testing.T) {
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		t.Run(arch, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "shim")
			if output, err := exec.Command("./build", arch, path).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			content := read(t, path)
			if len(content) > 7_000_000 {
				t.Errorf("%d bytes", len(content))
			}
			program, err := elf.NewFile(bytes.NewReader(content))
			must(t, err)
			equal(t, program.Machine, machine)
			for _, segment := range program.Progs {
				if segment.Type == elf.PT_INTERP || segment.Type == elf.PT_DYNAMIC {
					t.Errorf("has a %v segment", segment.Type)
				}
			}
		})
	}
}

// installAfter runs install after a shell command that sets a limit.
func (c *container) installAfter(limit string) result {
	shell := *c
	shell.shim = "/bin/sh"
	return shell.run("-c", limit+`; exec "$0" install shim`, c.shim)
}

func TestInstallGivesACopyThatAnyUserCanRun(t *testing.T) {
	t.Parallel()
	c := bare(t)
	equal(t, c.installAfter("umask 077"), result{})
	installed := filepath.Join(c.dir, "shim")
	info, err := os.Stat(installed)
	must(t, err)
	equal(t, info.Mode(), 0o555)
	equal(t, bytes.Equal(read(t, installed), read(t, c.shim)), true)
	c.shim = installed
	equal(t, c.preStop(longGrace, "--", "echo", "ran").stdout, "ran\n")
}

// Init containers run again when the pod's sandbox is made anew.
func TestInstallReplacesWhatAnEarlierRunLeft(t *testing.T) {
	t.Parallel()
	c := bare(t)
	c.write("shim", "old")
	c.write("shim.partial", "half")
	equal(t, c.run("install", "--newer-flag=1", "shim"), result{})
	equal(t, bytes.Equal(read(t, filepath.Join(c.dir, "shim")), read(t, c.shim)), true)
	equal(t, c.has("shim.partial"), false)
}

func TestInstallWithoutRoomLeavesTheOldCopy(t *testing.T) {
	t.Parallel()
	c := bare(t)
	c.write("shim", "old")
	got := c.installAfter("ulimit -f 100")
	equal(t, got.status, 0)
	contains(t, got.stderr, "not installed")
	equal(t, string(read(t, filepath.Join(c.dir, "shim"))), "old")
	equal(t, c.has("shim.partial"), false)
}

func TestFailedInstallLetsThePodStart(t *testing.T) {
	each(t, map[string][]string{
		"no path": {"install"}, "two paths": {"install", "a", "b"}, "no folder": {"install", "missing/shim"},
	}, func(t *testing.T, args []string) {
		got := bare(t).run(args...)
		equal(t, got.status, 0)
		contains(t, got.stderr, "not installed")
	})
}

func read(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}
