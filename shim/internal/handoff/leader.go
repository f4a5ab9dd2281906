package handoff

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"lease-handoff.io/shim/internal/kube"
)

const leadersPath = "/apis/lease-handoff.io/v1alpha1/leaders/"

var errNoLeader = errors.New("the pod has no Leader")

func getLeader(ctx context.Context, api *kube.Client, podUID string) ([]byte, error) {
	data, err := api.Get(ctx, leadersPath+url.PathEscape(podUID))
	if kube.IsNotFound(err) {
		return nil, errNoLeader
	}
	return data, err
}

// HasLongerGrace is whether the pod's Leader says that its deletion gave a longer grace period than its spec.
func HasLongerGrace(ctx context.Context, api *kube.Client, podUID string) bool {
	var leader struct {
		Spec struct {
			LongerGrace bool `json:"longerGrace"`
		} `json:"spec"`
	}
	data, err := getLeader(ctx, api, podUID)
	return err == nil && json.Unmarshal(data, &leader) == nil && leader.Spec.LongerGrace
}

// A claim is one lock in the pod's Leader.
type claim struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Holder    string `json:"holder"`
	Clear     string `json:"clear"`
}

// parseLeader returns the locks to release. The controller may be much newer than this shim, so unknown fields are
// ignored. If one lock cannot be released, none is: a fenced pod could no longer renew the one that it kept.
func parseLeader(data []byte) ([]claim, error) {
	var leader struct {
		Spec struct {
			Release string  `json:"release"`
			Locks   []claim `json:"locks"`
		} `json:"spec"`
	}
	if err := json.Unmarshal(data, &leader); err != nil {
		return nil, fmt.Errorf("unreadable Leader: %w", err)
	}
	if leader.Spec.Release != "before-stop" {
		return nil, fmt.Errorf("the Leader's release is %q", leader.Spec.Release)
	}
	return allReleasable(leader.Spec.Locks)
}

func allReleasable(claims []claim) ([]claim, error) {
	for _, c := range claims {
		if !c.releasable() {
			return nil, fmt.Errorf("this shim cannot release %+v", c)
		}
	}
	return claims, nil
}

func (c claim) releasable() bool {
	return c.Kind == "Lease" && (c.Clear == "blank" || c.Clear == "remove") &&
		c.Holder != "" && isName(c.Namespace) && isName(c.Name)
}

// isName rules out what would not stay one path segment, even when escaped.
func isName(text string) bool {
	return strings.Trim(text, ".") != ""
}

func (c claim) path() string {
	return "/apis/coordination.k8s.io/v1/namespaces/" + url.PathEscape(c.Namespace) + "/leases/" + url.PathEscape(c.Name)
}
