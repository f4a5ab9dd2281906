package handoff

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"lease-handoff.io/shim/internal/kube"
)

const leadersPath = "/apis/lease-handoff.io/v1alpha1/leaders/"

var (
	errNoLeader = errors.New("the pod has no Leader")
	errStop     = errors.New("a successor has asked for the lock")
	errNoWait   = errors.New("the Leader allows no wait")
)

// A leader is the spec of the pod's Leader. The controller may be much newer than this shim, so unknown fields are
// ignored.
type leader struct {
	Phase       string       `json:"phase"`
	Release     string       `json:"release"`
	Locks       []leaderLock `json:"locks"`
	Wait        string       `json:"wait"`
	WaitUntil   string       `json:"waitUntil"`
	WaitReason  string       `json:"waitReason"`
	Stop        bool         `json:"stop"`
	LongerGrace bool         `json:"longerGrace"`
}

type leaderLock struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Holder    string `json:"holder"`
	Clear     string `json:"clear"`
}

func getLeader(ctx context.Context, api *kube.Client, podUID string) (leader, error) {
	data, err := api.Get(ctx, leadersPath+url.PathEscape(podUID))
	if kube.IsNotFound(err) {
		return leader{}, errNoLeader
	}
	if err != nil {
		return leader{}, err
	}
	return parseLeader(data)
}

func parseLeader(data []byte) (leader, error) {
	var stored struct {
		Spec leader `json:"spec"`
	}
	if err := json.Unmarshal(data, &stored); err != nil {
		return leader{}, fmt.Errorf("unreadable Leader: %w", err)
	}
	return stored.Spec, nil
}

// HasLongerGrace is whether the pod's Leader says that its deletion gave a longer grace period than its spec.
func HasLongerGrace(ctx context.Context, api *kube.Client, podUID string) bool {
	found, err := getLeader(ctx, api, podUID)
	return err == nil && found.LongerGrace
}

// hasOffered is true of the phase "offered" and of all that follow it. src/model/phase.ts lists them.
func (l leader) hasOffered() bool {
	return l.Phase != "" && l.Phase != "leading" && l.Phase != "stopping"
}

// waitEnd is the earlier of the Leader's deadline and the shim's own. A grant without a readable deadline is over.
func (l leader) waitEnd(own time.Time) time.Time {
	if l.Wait != "granted" {
		return own
	}
	until, _ := time.Parse(time.RFC3339, l.WaitUntil)
	return earlier(until, own)
}
