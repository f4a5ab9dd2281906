package main

import (
	"flag"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
)

type options struct {
	namespace, pod, identity                                   string
	style, tokenFile, as, userAgent                            string
	kinds                                                      map[string]string
	locks                                                      []metav1.ObjectMeta
	leaseDuration, renewDeadline, retryPeriod, drain, writeGap time.Duration
	releaseOnCancel, exitOnLoss, standbyDrains                 bool
	stopRenewing, ignoreSigterm, logAlive                      bool
	port                                                       int
}

func parseOptions(args []string) options {
	o := options{namespace: os.Getenv("POD_NAMESPACE"), pod: os.Getenv("POD_NAME"), kinds: map[string]string{}}
	flags := flag.NewFlagSet("elector", flag.ExitOnError)
	locks := flags.String("locks", "lock", "the Leases, each [namespace/]name, comma-separated; with none it can serve as a sidecar")
	identity := flags.String("identity", "{hostname}_{uuid}", "the holder string, with {hostname}, {pod}, {node}, {uuid}, {random} and {millis}")
	flags.DurationVar(&o.leaseDuration, "lease-duration", 15*time.Second, "client-go's LeaseDuration")
	flags.DurationVar(&o.renewDeadline, "renew-deadline", 10*time.Second, "client-go's RenewDeadline")
	flags.DurationVar(&o.retryPeriod, "retry-period", 2*time.Second, "client-go's RetryPeriod")
	flags.BoolVar(&o.releaseOnCancel, "release-on-cancel", false, "client-go's ReleaseOnCancel")
	flags.DurationVar(&o.drain, "drain", 10*time.Second, "how long a leader works on after SIGTERM")
	flags.BoolVar(&o.stopRenewing, "stop-renewing", false, "at SIGTERM the election ends with no release, while a leader's writes go on for --drain")
	flags.BoolVar(&o.ignoreSigterm, "ignore-sigterm", false, "go on after SIGTERM as before it, until killed")
	flags.BoolVar(&o.logAlive, "log-alive", false, "log five times a second after SIGTERM, so that the last line dates a SIGKILL")
	flags.BoolVar(&o.standbyDrains, "standby-drains", false, "a standby also stays, and competes, for that long")
	flags.BoolVar(&o.exitOnLoss, "exit-on-loss", true, "exit when leadership is lost, rather than compete again")
	flags.DurationVar(&o.writeGap, "write-every", 200*time.Millisecond, "the time between a leader's writes")
	flags.IntVar(&o.port, "port", 8080, "the HTTP port; 0 takes any that is free")
	flags.StringVar(&o.style, "style", "client-go", "how it uses the Lease: client-go, silent, heartbeat, or not at all as a worker")
	flags.StringVar(&o.tokenFile, "token-file", "", "a token to use in place of the pod's")
	flags.StringVar(&o.as, "as", "", "a user to impersonate")
	flags.StringVar(&o.userAgent, "user-agent", "", "the user agent, and so the field manager")
	flags.Func("kind", "NAME=configmaps, endpoints, configmapsleases or endpointsleases, for a lock that is no Lease", func(value string) error {
		name, kind, _ := strings.Cut(value, "=")
		o.kinds[name] = kind
		return nil
	})
	_ = flags.Parse(args) // It exits on an error.

	o.identity = strings.NewReplacer(
		"{hostname}", must(os.Hostname()), "{pod}", o.pod, "{node}", os.Getenv("NODE_NAME"), "{uuid}", uuid.NewString(),
		"{random}", rand.String(10), "{millis}", strconv.FormatInt(time.Now().UnixMilli(), 10),
	).Replace(*identity)
	for lock := range strings.FieldsFuncSeq(*locks, func(r rune) bool { return r == ',' }) {
		namespace, name, qualified := strings.Cut(lock, "/")
		if !qualified {
			namespace, name = o.namespace, lock
		}
		o.locks = append(o.locks, metav1.ObjectMeta{Namespace: namespace, Name: name})
	}
	return o
}
