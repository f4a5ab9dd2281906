// Package handoff frees a stopping leader's Leases, but only after the fence has refused one of that pod's writes. It
// does not promise a release: without that proof in time it frees nothing, and leaves the locks to the controller. Nor
// can it stop what the app does outside the Kubernetes API.
//
// A pod that waits for a successor first offers its Leases: see Stay. The app still leads while this runs, and other
// shims of the same pod may be at any step of the same handoff. test/model checks the protocol.
package handoff

import (
	"context"

	"lease-handoff.io/shim/internal/kube"
)

// Run hands off the pod's locks within the budget, and returns how many of them this shim released.
func Run(api *kube.Client, podUID string, budget Budget) (int, error) {
	ctx, cancel := context.WithDeadline(context.Background(), budget.end)
	defer cancel()

	locks, err := readLocks(ctx, api, podUID, budget)
	if err != nil {
		return 0, err
	}
	request := fenceRequest{mark: newMark(podUID, budget.proof), budget: budget, locks: locks}
	fenced, err := request.await(ctx)
	// The fence may rise just as the shim gives up. A fenced pod cannot renew its locks, so release them after all.
	if fenced || request.withdraw(ctx) {
		return releaseAll(ctx, podUID, locks)
	}
	return 0, err
}

func readLocks(ctx context.Context, api *kube.Client, podUID string, budget Budget) ([]*lock, error) {
	ctx, cancel := context.WithDeadline(ctx, budget.lastMark)
	defer cancel()

	var data []byte
	err := repeat(ctx, func() (again bool, err error) {
		data, err = getLeader(ctx, api, podUID)
		return kube.IsTransient(err), err
	})
	if err != nil {
		return nil, err
	}
	claims, err := parseLeader(data)
	locks := make([]*lock, len(claims))
	for i, c := range claims {
		locks[i] = &lock{claim: c, api: api}
	}
	return locks, err
}
