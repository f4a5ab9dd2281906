// Package ownhook runs the preStop hook that the app had before injection, as the kubelet would have.
//
// Nothing here has a timeout: the kubelet ends the container when the grace period is over.
package ownhook

import "time"

// A Hook returns the exit status for the kubelet, and an error if it could not be carried out.
type Hook func() (status int, err error)

// Failed is the status of a hook that failed without a status of its own.
const Failed = 1

// None is the hook of an app that had none.
func None() (int, error) { return 0, nil }

// Sleep is a sleep handler.
func Sleep(duration time.Duration) Hook {
	return func() (int, error) {
		time.Sleep(duration)
		return 0, nil
	}
}
