// Throttle runs a command for 10 ms in every 100, as in a container that has 100m of CPU, and reports what it took.
//
// It is harsher than the kernel in one way: time that the command spends waiting for the network uses up its turn too.
//
//	throttle REPORT_FILE COMMAND ARG...
package main

import (
	"bytes"
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	period = 100 * time.Millisecond
	quota  = 10 * time.Millisecond
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: throttle REPORT_FILE COMMAND ARG...")
	}
	var output bytes.Buffer
	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	cmd.Stdout, cmd.Stderr = &output, &output
	started := time.Now()
	if err := cmd.Start(); err != nil {
		log.Fatal(err)
	}
	go throttle(cmd.Process)
	_ = cmd.Wait()

	state := cmd.ProcessState
	report, _ := json.Marshal(map[string]any{
		"msg":       "throttled",
		"ms":        time.Since(started).Milliseconds(),
		"cpuMs":     (state.UserTime() + state.SystemTime()).Seconds() * 1000,
		"peakBytes": state.SysUsage().(*syscall.Rusage).Maxrss * 1024,
		"output":    output.String(),
	})
	if err := os.WriteFile(os.Args[1], append(report, '\n'), 0o600); err != nil {
		log.Fatal(err)
	}
}

// throttle begins with the pause, as when the app has just used up the quota.
func throttle(process *os.Process) {
	for process.Signal(syscall.SIGSTOP) == nil {
		time.Sleep(period - quota)
		_ = process.Signal(syscall.SIGCONT)
		time.Sleep(quota)
	}
}
