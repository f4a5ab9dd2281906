package apitest

import (
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// FenceMessage is the fence's refusal, as the API server words it.
const FenceMessage = `leases.coordination.k8s.io "web" is forbidden: ValidatingAdmissionPolicy 'lease-handoff-fence' ` +
	`with binding 'lease-handoff-fence' denied request: this pod is being deleted and has handed over its leadership`

var contentTypes = map[string]string{
	http.MethodPut:   "application/json",
	http.MethodPatch: "application/merge-patch+json",
}

func newLease(name string) Object {
	return Object{
		"apiVersion": "coordination.k8s.io/v1",
		"kind":       "Lease",
		"metadata":   Object{"namespace": Namespace, "name": name, "uid": "uid-of-" + name},
		"spec": Object{
			"holderIdentity":       Holder,
			"leaseDurationSeconds": json.Number("137"),
			"leaseTransitions":     json.Number("3"),
			"acquireTime":          "2020-05-06T07:00:00.000001Z",
			"renewTime":            "2020-05-06T07:08:09.120000Z",
		},
	}
}

func (s *Server) write(call Call) *Answer {
	old, next := s.leases[call.Lease], call.Body
	if call.Method == http.MethodPatch {
		next = patched(old, call.Body)
	}
	if refusal := s.refuse(call, old); refusal != nil {
		return refusal
	}
	s.check(call.Step, old, next)
	if call.Query.Get("dryRun") == "" {
		s.store(call.Lease, next)
	} else {
		s.FenceDelay--
	}
	mark := MarkOf(s.leases[call.Lease])
	s.fenced = s.fenced || s.FenceDelay == 0 && mark != "" && !strings.HasSuffix(mark, "/wait")
	return found(next)
}

func (s *Server) refuse(call Call, old Object) *Answer {
	version := Text(call.Body, "metadata", "resourceVersion")
	if version == "" {
		s.t.Errorf("a %s without a resourceVersion", call.Step)
	}
	frees := HolderOf(old) == Holder && call.Step == Release
	switch {
	case !slices.Contains(s.Methods, call.Method):
		return Refusal(http.StatusForbidden, `leases.coordination.k8s.io "`+call.Lease+`" is forbidden: User cannot write it`)
	case call.Header.Get("Content-Type") != contentTypes[call.Method]:
		return Refusal(http.StatusUnsupportedMediaType, "unknown format")
	case version != Text(old, "metadata", "resourceVersion"):
		return Refusal(http.StatusConflict, "the object has been modified")
	case s.fenced && !frees:
		s.proven = true
		return Refusal(http.StatusForbidden, FenceMessage)
	default:
		return nil
	}
}

// check fails the test on a write that the shim must never make.
func (s *Server) check(step Step, old, next Object) {
	switch {
	case step == Release && (!s.proven || HolderOf(old) != Holder):
		s.t.Errorf("released without proof, or for another holder: %v", old)
	case step == WaitMark && HolderOf(old) != Holder:
		s.t.Errorf("asked for the offer of a Lease that the pod does not hold: %v", old)
	case step != Release && (!reflect.DeepEqual(old["spec"], next["spec"]) || offerLabel(old) != offerLabel(next)):
		s.t.Errorf("a %s changed the lock: %v", step, next)
	}
}

func (s *Server) store(name string, lease Object) {
	s.version++
	lease["metadata"].(Object)["resourceVersion"] = strconv.Itoa(s.version)
	s.leases[name] = lease
}

// Lease returns a copy of a Lease.
func (s *Server) Lease(name string) Object {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return patched(s.leases[name], nil)
}

// Patch changes a Lease as another client would. A nil patch deletes it.
func (s *Server) Patch(name string, patch Object) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if patch == nil {
		delete(s.leases, name)
	} else {
		s.store(name, patched(s.leases[name], patch))
	}
}

// RaiseFence fences the pod now.
func (s *Server) RaiseFence() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.fenced = true
}
