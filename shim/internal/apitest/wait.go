package apitest

import (
	"testing"
	"time"
)

// The keys of the stamp and the offer. The first two are labels.
const (
	Watched  = "lease-handoff.io/watched"
	Offered  = "lease-handoff.io/offered"
	Stamp    = "lease-handoff.io/holder"
	Until    = "lease-handoff.io/until"
	Declined = "lease-handoff.io/declined"
)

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
	s.Leader["phase"] = "stopping"
	s.Leader["wait"], s.Leader["waitUntil"] = "granted", time.Now().Add(time.Hour).Format(time.RFC3339)
	return s
}

// Offer is the controller's offer of a Lease.
func (s *Server) Offer(name string) {
	s.Patch(name, Object{
		"metadata": Object{"labels": Object{Offered: s.UID}, "annotations": Object{Until: "2020-05-06T07:10:56.120000Z", Mark: nil}},
		"spec":     Object{"holderIdentity": ""},
	})
}

// Withdraw is the controller's withdrawal of an offer.
func (s *Server) Withdraw(name string) {
	s.Patch(name, Object{
		"metadata": Object{"labels": Object{Offered: nil}, "annotations": Object{Until: nil}},
		"spec":     Object{"holderIdentity": Holder},
	})
}

// IsOffered reports whether any pod offers the Lease.
func IsOffered(lease Object) bool {
	return offerLabel(lease) != "" && HolderOf(lease) == "" && Text(lease, "spec", "leaseDurationSeconds") != "1"
}
