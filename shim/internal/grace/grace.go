// Package grace ends a container at the app's own grace period, in a pod whose period has been lengthened by a wait.
//
// The kubelet cannot be told to take back the part of the wait that was not used, and an app may rely on being killed
// before its lease expires. So the hook leaves a process behind, the keeper. It starts before anything else, since the
// hook may be killed. It lives in the container's PID namespace, so it ends with the container and never meets the next.
package grace

import (
	"encoding/binary"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

const (
	// The kubelet gives every container this long after SIGTERM, however long its hook took.
	shortest = 2 * time.Second
	// The kubelet needs a moment from the hook's return to SIGTERM.
	kubeletDelay = 250 * time.Millisecond
	// Most containers exit well before their period is over, and then nobody has to ask about it.
	askAhead = 5 * time.Second
	askPause = time.Second
	// A new keeper sends this to the earlier ones. A Go program ignores it unless it has asked for it.
	relief = syscall.SIGUSR1
)

// A Keeper is the hook's end of a pipe to that process. The pipe closes when the hook ends, and SIGTERM follows.
type Keeper struct{ pipe io.Writer }

// None is for a container that the kubelet ends in time.
var None = Keeper{io.Discard}

// Start runs this program again with args, which must lead to Keep.
func Start(args ...string) (Keeper, error) {
	// It gets no stdout or stderr of ours: the runtime holds SIGTERM back for as long as those are open.
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Args[0] = os.Args[0]
	// Before main runs, Go's runtime sets up each of the node's cores that it may use.
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return None, err
	}
	// This also keeps the pipe from the garbage collector, which would close it.
	go func() { _ = cmd.Wait() }()
	return Keeper{pipe}, nil
}

// Count runs the app's own hook, which is the only part of ours that counts toward the grace period.
//
// A follower was held while the lead's own hook ran, so that time is spent already. Otherwise a worker would outlive the
// elector beside it by longer than it would have, and could meet the next leader.
func (k Keeper) Count(spent time.Duration, ownHook func()) {
	k.step(spent)
	began := time.Now()
	ownHook()
	k.step(time.Since(began))
}

// Done says that the hook returns by itself.
func (k Keeper) Done() {
	k.step(0)
}

func (k Keeper) step(took time.Duration) {
	_ = binary.Write(k.pipe, binary.NativeEndian, took)
}

// Keep ends the container when the kubelet would have without the wait, unless isExtended says true before that.
func Keep(container Container, period time.Duration, hook io.Reader, isExtended func() bool) {
	// Some entrypoints pass their signals on to every process.
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	container.signalTwins(relief)
	relieved := make(chan os.Signal, 1)
	steps := stepsOf(hook)
	spent := (<-steps).Truncate(time.Second)
	period = max(period-spent, 0)
	// A follower's own hook would have run beside the lead's. It runs later, so its last 2 s must fit into its period.
	longestHook := max(period-min(spent, shortest), 0)
	began := time.Now()
	extended := make(chan struct{})
	time.AfterFunc(period-askAhead, func() {
		for !isExtended() {
			time.Sleep(askPause)
		}
		close(extended)
	})

	left := shortest
	select {
	case <-extended:
		return
	case <-time.After(longestHook + kubeletDelay):
		// The kubelet would have given up on the app's own hook by now.
		container.terminate()
	case took := <-steps:
		// The kubelet counts a hook's time in whole seconds. This process starts later than the hook, so by its own
		// clock a sleep of 3 s would count as 2. That clock serves only for a hook that was killed.
		left = max(period-max(took, time.Since(began)).Truncate(time.Second), shortest) + kubeletDelay
		// A kubelet that restarts has the hook killed, sends no SIGTERM, and runs the hook again.
		if _, done := <-steps; !done {
			signal.Notify(relieved, relief)
		}
	}
	select {
	case <-relieved:
	case <-extended:
	case <-time.After(left):
		container.kill()
	}
}

// stepsOf gives the start of the app's own hook, its end with the time that it took, and Done. It is closed when our hook has ended.
func stepsOf(hook io.Reader) <-chan time.Duration {
	steps := make(chan time.Duration, 3)
	go func() {
		defer close(steps)
		var spent time.Duration
		for binary.Read(hook, binary.NativeEndian, &spent) == nil {
			steps <- spent
		}
	}()
	return steps
}
