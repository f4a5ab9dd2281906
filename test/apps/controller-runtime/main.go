// A stock controller-runtime manager. It takes the flags and logs the events of test/apps/client-go.
//
//	manager [FLAGS]                  elect, and write while leading
//	manager --maintain=NODE          wait for that node's medik8s Lease instead
package main

import (
	"flag"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

var (
	log       = slog.New(slog.NewJSONHandler(os.Stdout, nil))
	namespace = os.Getenv("POD_NAMESPACE")

	lock          = flag.String("locks", "lock", "the Lease")
	leaseDuration = flag.Duration("lease-duration", 15*time.Second, "the manager's LeaseDuration")
	renewDeadline = flag.Duration("renew-deadline", 10*time.Second, "the manager's RenewDeadline")
	retryPeriod   = flag.Duration("retry-period", 2*time.Second, "the manager's RetryPeriod")
	drain         = flag.Duration("drain", 10*time.Second, "how long a leader works on after SIGTERM")
	maintain      = flag.String("maintain", "", "a node whose NodeMaintenance to reconcile, with no election")
)

func main() {
	flag.Parse()
	runtimelog.SetLogger(logr.FromSlogHandler(log.Handler()))
	mgr, err := manager.New(config.GetConfigOrDie(), manager.Options{
		LeaderElection:   *maintain == "",
		LeaderElectionID: *lock,
		LeaseDuration:    leaseDuration,
		RenewDeadline:    renewDeadline,
		RetryPeriod:      retryPeriod,
		Metrics:          server.Options{BindAddress: "0"},
	})
	exitOn(err)
	if *maintain == "" {
		exitOn(mgr.Add(writer{mgr.GetClient()}))
	} else {
		exitOn(addWaiter(mgr, *maintain))
	}

	log.Info("started")
	exitOn(mgr.Start(signals.SetupSignalHandler()))
	log.Info("exit", "code", 0)
}

func exitOn(err error) {
	if err != nil {
		log.Info("exit", "code", 1, "error", err)
		os.Exit(1)
	}
}
