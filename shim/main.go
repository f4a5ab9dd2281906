// The shim is the preStop hook that lease-handoff puts into a leader's container.
//
// It runs in other people's images, so it asks nothing of them: no shell, no libc, no user, no writable file.
// It holds no policy: the controller decides, and says so in the pod's Leader.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
)

const usage = `usage: shim install PATH
       shim pre-stop --grace=SECONDS [--wait=SECONDS [--followers=COUNT] | --follow=SECONDS]
                     [--sleep=SECONDS | --http-get=JSON | -- COMMAND ARG...]
`

func main() {
	// The shim spends the app's CPU and memory, and inherits the app's settings for Go's runtime. It mostly waits for the
	// network, so further threads would only spin, and a handoff ends before the default heap is full.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(100)
	os.Exit(run(os.Args[1:]))
}

func run(args []string) int {
	switch {
	case len(args) > 0 && args[0] == "install":
		// A failed init container would keep the app from starting.
		if err := install(args[1:]); err != nil {
			say("not installed: %v", err)
		}
		return 0
	case len(args) > 0 && args[0] == "pre-stop":
		return preStop(args[1:])
	case len(args) == 2 && args[0] == keepCommand:
		if err := keep(args[1]); err != nil {
			say("%v", err)
			return 1
		}
		return 0
	default:
		fmt.Fprint(os.Stderr, usage)
		return 2
	}
}

// say is for whoever runs the shim by hand. The kubelet drops a hook's output; the controller writes the Events.
func say(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "lease-handoff-shim: "+format+"\n", args...)
}
