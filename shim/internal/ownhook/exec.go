package ownhook

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

// The statuses that shells use.
const (
	cannotExecute = 126
	notFound      = 127
	signalled     = 128
)

// Exec is an exec handler: no shell, no expansion, and the shim's own user, environment and working directory.
func Exec(argv []string) Hook {
	return func() (int, error) {
		if len(argv) == 0 {
			return notFound, errors.New("no command after --")
		}
		cmd := exec.Command(argv[0], argv[1:]...)
		// Go refuses a program found through a relative PATH entry, but the PATH is the app's choice.
		if errors.Is(cmd.Err, exec.ErrDot) {
			cmd.Err = nil
		}
		// Our own files, not pipes: whether a background child that keeps them open holds up SIGTERM is then
		// up to the runtime, as it was without the shim. The handoff does not wait for such a child.
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		return statusOf(cmd.Run())
	}
}

func statusOf(err error) (int, error) {
	var exit *exec.ExitError
	switch {
	case err == nil:
		return 0, nil
	case errors.As(err, &exit):
		if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			return signalled + int(status.Signal()), nil
		}
		return exit.ExitCode(), nil
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return notFound, err
	default:
		return cannotExecute, err
	}
}
