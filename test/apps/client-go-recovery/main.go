// An operator on client-go 0.38, the first whose elector has Recovery and a write gate.
// It takes the flags and logs the events of test/apps/client-go.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var (
	log            = slog.New(slog.NewJSONHandler(os.Stdout, nil))
	namespace, pod = os.Getenv("POD_NAMESPACE"), os.Getenv("POD_NAME")

	name            = flag.String("locks", "lock", "the name of the Lease")
	leaseDuration   = flag.Duration("lease-duration", 15*time.Second, "client-go's LeaseDuration")
	renewDeadline   = flag.Duration("renew-deadline", 10*time.Second, "client-go's RenewDeadline")
	retryPeriod     = flag.Duration("retry-period", 2*time.Second, "client-go's RetryPeriod")
	drain           = flag.Duration("drain", 10*time.Second, "how long the process works on after SIGTERM")
	recovery        = flag.Bool("recovery", false, "client-go's Recovery, with its write gate")
	releaseOnCancel = flag.Bool("release-on-cancel", false, "client-go's ReleaseOnCancel")

	// ReleaseOnCancel is safe only if the last write has been answered before the election is cancelled.
	writing sync.Mutex
)

func main() {
	flag.Parse()
	ctx, cancel := context.WithCancel(context.Background())
	terminated, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	context.AfterFunc(terminated, func() {
		log.Info("sigterm")
		time.Sleep(*drain)
		writing.Lock()
		cancel()
	})

	config := must(rest.InClusterConfig())
	config.QPS = -1 // The default limit is below the rate of the writes.
	client := must(kubernetes.NewForConfig(config))
	identity := resourcelock.ResourceLockConfig{Identity: pod + "_" + string(uuid.NewUUID())}
	lock := must(resourcelock.New(resourcelock.LeasesResourceLock, namespace, *name, client.CoreV1(), client.CoordinationV1(), identity))

	writer := client
	election := leaderelection.LeaderElectionConfig{
		ReleaseOnCancel: *releaseOnCancel,
		Lock:            lock,
		LeaseDuration:   *leaseDuration,
		RenewDeadline:   *renewDeadline,
		RetryPeriod:     *retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(ctx context.Context) { lead(ctx, writer) },
			OnStoppedLeading: func() {
				if ctx.Err() == nil {
					log.Info("lost")
				}
			},
		},
	}
	if *recovery {
		election.Recovery = &leaderelection.RecoveryConfig{}
	}
	elector := must(leaderelection.NewLeaderElector(election))
	if *recovery {
		gated := rest.CopyConfig(config)
		gated.Wrap(elector.WriteGate())
		writer = must(kubernetes.NewForConfig(gated))
	}

	log.Info("started")
	elector.Run(ctx)
	if ctx.Err() == nil {
		exit(1)
	}
	exit(0)
}

func lead(ctx context.Context, client *kubernetes.Clientset) {
	log.Info("leading")
	for n := 1; ctx.Err() == nil; n++ {
		patch := fmt.Appendf(nil, `{"data":{"pod":%q,"n":"%d"}}`, pod, n)
		writing.Lock()
		_, err := client.CoreV1().ConfigMaps(namespace).Patch(ctx, "writes-"+*name, types.MergePatchType, patch, metav1.PatchOptions{})
		writing.Unlock()
		if err != nil {
			log.Info("write-refused", "error", err)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func exit(code int) {
	log.Info("exit", "code", code)
	os.Exit(code)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Error("fatal", "error", err)
		os.Exit(2)
	}
	return value
}
