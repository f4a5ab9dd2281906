package apitest

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

// The keys of the stamp and the offer. The first two are labels.
const (
	Watched   = "lease-handoff.io/watched"
	Offered   = "lease-handoff.io/offered"
	Stamp     = "lease-handoff.io/holder"
	Until     = "lease-handoff.io/until"
	SignedOff = "lease-handoff.io/signed-off"
	Declined  = "lease-handoff.io/declined"
	Probe     = "lease-handoff.io/gate-probe"
)

// GateMessage is the gate's refusal, as the API server words it.
const GateMessage = `leases.coordination.k8s.io "web" is forbidden: ValidatingAdmissionPolicy 'lease-handoff-gate' ` +
	`with binding 'lease-handoff-gate' denied request: the gate is in force`

// NewWaiting is New with stamps on the Leases, and a Leader that grants a wait of an hour.
func NewWaiting(t *testing.T, leases ...string) *Server {
	return NewWaitingAs(t, PodUID, leases...)
}

// NewWaitingAs is NewWaiting for a pod with another UID.
func NewWaitingAs(t *testing.T, uid string, leases ...string) *Server {
	s := New(t, leases...)
	s.UID = uid
	for _, name := range leases {
		stamp := uid + "/" + Text(s.Lease(name), "spec", "acquireTime") + "/" + Holder
		s.Patch(name, Object{"metadata": Object{"labels": Object{Watched: "true"}, "annotations": Object{Stamp: stamp}}})
	}
	s.Leader["wait"], s.Leader["waitUntil"] = "granted", time.Now().Add(time.Hour).Format(time.RFC3339)
	return s
}

// IsOffered reports whether any pod offers the Lease.
func IsOffered(lease Object) bool {
	return offerLabel(lease) != "" && HolderOf(lease) == "" && Text(lease, "spec", "leaseDurationSeconds") != "1"
}

// checkOffer fails the test on a write that would let a successor in beside a leader that is not fenced.
func (s *Server) checkOffer(step Step, old, next Object) {
	switch {
	case annotation(next, Probe) != "":
		s.t.Errorf("the probe was stored: %v", next)
	case step == Offer && (!s.gateProven || HolderOf(old) != Holder):
		s.t.Errorf("offered without proof of the gate, or for another holder: %v", old)
	case step == Offer && (offerLabel(next) != s.UID || annotation(next, Until) == ""):
		s.t.Errorf("an offer that the gate does not guard: %v", next)
	case step == Withdraw && !strings.HasSuffix(annotation(old, Stamp), "Z/"+HolderOf(next)):
		s.t.Errorf("withdrawn without the stamp's holder: %v", next)
	case step != Release && !reflect.DeepEqual(timesOf(old), timesOf(next)):
		s.t.Errorf("a %s changed the times: %v", step, next)
	}
}

func timesOf(lease Object) Object {
	return patched(lease["spec"].(Object), Object{"holderIdentity": nil})
}
