package grace

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"
)

const (
	nudgePause = 100 * time.Microsecond
	abortAfter = 500 * time.Millisecond
	giveUp     = 5 * time.Second
)

// A Container is this process's own, with a PID namespace to itself. The zero value signals nothing.
type Container struct{ own bool }

// OwnContainer makes sure that PID 1 is the first process of the container that has the shim mounted at folder.
//
// It is not with hostPID or shareProcessNamespace, or outside a container. A mount's ID belongs to one mount
// namespace, and unlike the link to that namespace it can be read whichever user PID 1 has become.
func OwnContainer(folder string) (Container, error) {
	self, _ := os.Readlink("/proc/self")
	ours := mountID("self", folder)
	if self != strconv.Itoa(os.Getpid()) || ours == "" || ours != mountID("1", folder) {
		return Container{}, errors.New("PID 1 is not this container's own process")
	}
	return Container{own: true}, nil
}

func mountID(pid, folder string) string {
	mounts, _ := os.ReadFile("/proc/" + pid + "/mountinfo")
	for line := range strings.Lines(string(mounts)) {
		if fields := strings.Fields(line); len(fields) > 4 && fields[4] == folder {
			return fields[0]
		}
	}
	return ""
}

// signalTwins signals the container's other processes that have the command line of this one.
func (c Container) signalTwins(signal syscall.Signal) {
	ours, err := os.ReadFile("/proc/self/cmdline")
	if !c.own || err != nil {
		return
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		if theirs, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline"); bytes.Equal(theirs, ours) {
			_ = syscall.Kill(pid, signal)
		}
	}
}

func (c Container) terminate() {
	if c.own {
		_ = syscall.Kill(1, syscall.SIGTERM)
	}
}

// kill ends PID 1, and the kernel then ends this process with all others.
//
// PID 1 gets no SIGKILL from inside its namespace, and no other signal that it has no handler for. But the kernel kills
// it when a timer tick finds it running beyond its limit of CPU time, so the signals here are meant to make it run.
// One that has no handler and never wakes is left to the kubelet. It does no work meanwhile.
func (c Container) kill() {
	if !c.own {
		return
	}
	var noTime syscall.Rlimit
	//nolint:gosec // The standard library exports no prlimit.
	_, _, _ = syscall.RawSyscall6(syscall.SYS_PRLIMIT64, 1, syscall.RLIMIT_CPU, uintptr(unsafe.Pointer(&noTime)), 0, 0, 0)
	for began := time.Now(); time.Since(began) < giveUp; time.Sleep(nudgePause) {
		_ = syscall.Kill(-1, syscall.SIGKILL)
		_ = syscall.Kill(1, syscall.SIGCHLD)
		// SIGABRT ends a Go program even where the limit could not be set, but fills its log with stack traces.
		// The other two are those that a program most likely has a handler for.
		if time.Since(began) > abortAfter {
			_ = syscall.Kill(1, syscall.SIGABRT)
			_ = syscall.Kill(1, syscall.SIGINT)
			c.terminate()
		}
	}
}
