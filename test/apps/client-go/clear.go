package main

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
)

// clearLocks frees this pod's locks with no fence: the unsafe alternative that the product is compared with.
func clearLocks(client *kubernetes.Clientset, opts options) {
	ctx := context.Background()
	for _, lock := range opts.locks {
		leases := client.CoordinationV1().Leases(lock.Namespace)
		must(0, retry.RetryOnConflict(retry.DefaultRetry, func() error {
			lease := must(leases.Get(ctx, lock.Name, metav1.GetOptions{}))
			holder := lease.Spec.HolderIdentity
			if holder == nil || !strings.HasPrefix(*holder+"_", opts.pod+"_") {
				return nil
			}
			lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = new(""), new(int32(1))
			_, err := leases.Update(ctx, lease, metav1.UpdateOptions{})
			return err
		}))
	}
}
