// A stock client-go elector that knows nothing of lease-handoff. While it leads, it writes through the API.
//
//	elector [FLAGS]          elect; see options.go
//	elector clear [FLAGS]    blank the locks that this pod holds, as a naive preStop hook would
//	elector call PATH        GET a path of the running elector, for exec hooks and probes
package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// One JSON object a line, in which `msg` names the event.
var log = slog.New(slog.NewJSONHandler(os.Stdout, nil))

func main() {
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == "call":
		call(args[1])
	case len(args) > 0 && args[0] == "clear":
		opts := parseOptions(args[1:])
		clearLocks(connect(opts), opts)
	default:
		run(parseOptions(args))
	}
}

func run(opts options) {
	sigterm := make(chan os.Signal, 1)
	signal.Notify(sigterm, syscall.SIGTERM)
	client := connect(opts)
	go serve(opts.port)
	log.Info("started", "identity", opts.identity)

	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	var elections []*election
	for _, lock := range opts.locks {
		e := &election{client: client, options: opts, lock: lock}
		elections = append(elections, e)
		styles := map[string]func(context.Context){"client-go": e.run, "silent": e.resume, "heartbeat": e.beat, "worker": e.follow}
		running.Go(func() { styles[opts.style](ctx) })
	}

	<-sigterm
	log.Info("sigterm")
	if opts.logAlive {
		go func() {
			for range time.Tick(200 * time.Millisecond) {
				log.Info("alive")
			}
		}()
	}
	drains := opts.standbyDrains
	for _, e := range elections {
		drains = drains || e.leading.Load()
		running.Go(e.logLock)
	}
	if opts.ignoreSigterm {
		select {}
	}
	if opts.stopRenewing {
		stop()
	}
	if drains {
		time.Sleep(opts.drain)
	}
	stop()
	running.Wait()
	exit(0)
}

func connect(opts options) *kubernetes.Clientset {
	config := must(rest.InClusterConfig())
	config.QPS = -1 // The default limit is below the rate of the writes.
	config.UserAgent, config.Impersonate.UserName = opts.userAgent, opts.as
	if opts.tokenFile != "" {
		config.BearerToken, config.BearerTokenFile = "", opts.tokenFile
	}
	return must(kubernetes.NewForConfig(config))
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
