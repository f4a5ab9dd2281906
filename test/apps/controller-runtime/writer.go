package main

import (
	"context"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// writer is started once the manager leads. Like a long reconcile, it drains within the graceful shutdown.
type writer struct{ client client.Client }

func (w writer) Start(ctx context.Context) error {
	log.Info("leading")
	work, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(ctx, func() { time.AfterFunc(*drain, stop) })

	for n := 1; work.Err() == nil; n++ {
		target := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "writes-" + *lock}}
		patch := fmt.Appendf(nil, `{"data":{"pod":%q,"n":"%d"}}`, os.Getenv("POD_NAME"), n)
		if err := w.client.Patch(work, target, client.RawPatch(types.MergePatchType, patch)); err != nil {
			log.Info("write-refused", "error", err)
		}
		time.Sleep(200 * time.Millisecond)
	}
	return nil
}
