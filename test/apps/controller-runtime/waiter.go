package main

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// addWaiter waits as node-maintenance-operator does: it watches NodeMaintenance objects but not Leases, and
// returns an error while the node's Lease is taken, which leaves the next try to the default back-off.
func addWaiter(mgr manager.Manager, node string) error {
	maintenance := &unstructured.Unstructured{}
	maintenance.SetAPIVersion("nodemaintenance.medik8s.io/v1beta1")
	maintenance.SetKind("NodeMaintenance")

	done := false
	try := func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		if request.Name != node || done {
			return reconcile.Result{}, nil
		}
		if err := takeLease(ctx, mgr.GetClient(), node); err != nil {
			log.Info("blocked", "error", err)
			return reconcile.Result{}, err
		}
		done = true
		log.Info("maintaining")
		return reconcile.Result{}, nil
	}
	return builder.ControllerManagedBy(mgr).For(maintenance).Complete(reconcile.Func(try))
}

func takeLease(ctx context.Context, api client.Client, node string) error {
	now := metav1.NowMicro()
	return api.Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "node-" + node},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity:       new("node-maintenance"),
			LeaseDurationSeconds: new(int32(3600)),
			AcquireTime:          &now,
			RenewTime:            &now,
		},
	})
}
