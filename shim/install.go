package main

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
)

// install copies this program to the path in args. The path holds the whole program or is left as it was.
func install(args []string) error {
	// Ignore flags, which only a newer webhook sends. Without this copy the app's own hook could not run.
	paths := slices.DeleteFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--") })
	if len(paths) != 1 {
		return errors.New("expected one path")
	}
	// One fixed name, so that runs that were killed halfway do not pile up in the pod's memory.
	partial := paths[0] + ".partial"
	_ = os.Remove(partial)
	defer os.Remove(partial)
	if err := copySelf(partial); err != nil {
		return err
	}
	return os.Rename(partial, paths[0])
}

func copySelf(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	from, err := os.Open(self)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	// The app may run as any other user, and the umask does not apply to Chmod.
	return errors.Join(err, to.Chmod(0o555), to.Close())
}
