package handoff

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

var (
	errStop    = errors.New("a successor has asked for the lock")
	errNoLeave = errors.New("the Leader gives no leave to wait")
)

// A leave is the permission to wait for a successor, as the pod's Leader gives it. It may not be granted yet.
type leave struct {
	// granted is false until the controller has seen the pod's deletion.
	granted bool
	until   time.Time
	// beforeStop is false for a pod that may act outside the API. Its locks must not be released even if it is fenced.
	beforeStop bool
	claims     []claim
}

// parseLeave returns errStop or errNoLeave if the pod is not to wait. A value that this shim does not know forbids it.
func parseLeave(data []byte) (leave, error) {
	var leader struct {
		Spec struct {
			Release    string  `json:"release"`
			Locks      []claim `json:"locks"`
			Wait       string  `json:"wait"`
			WaitUntil  string  `json:"waitUntil"`
			WaitReason string  `json:"waitReason"`
			Stop       bool    `json:"stop"`
		} `json:"spec"`
	}
	if err := json.Unmarshal(data, &leader); err != nil {
		return leave{}, fmt.Errorf("%w: %w", errNoLeave, err)
	}
	spec := leader.Spec
	found := leave{granted: spec.Wait == "granted", beforeStop: spec.Release == "before-stop"}
	switch {
	case spec.Stop:
		return leave{}, errStop
	case !found.granted && spec.Wait != "possible":
		return leave{}, fmt.Errorf("%w: its wait is %q, for the reason %q", errNoLeave, spec.Wait, spec.WaitReason)
	case !found.beforeStop && spec.Release != "after-exit":
		return leave{}, fmt.Errorf("%w: its release is %q", errNoLeave, spec.Release)
	case len(spec.Locks) == 0:
		return leave{}, fmt.Errorf("%w: it has no lock", errNoLeave)
	}
	var err error
	if found.claims, err = allReleasable(spec.Locks); err == nil && found.granted {
		found.until, err = time.Parse(time.RFC3339, spec.WaitUntil)
	}
	if err != nil {
		return leave{}, fmt.Errorf("%w: %w", errNoLeave, err)
	}
	return found, nil
}
