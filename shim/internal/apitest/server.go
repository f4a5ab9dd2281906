// Package apitest is a loopback API server for the shim's tests, with one pod's Leader, its Leases and its fence.
//
// It refuses a write in the real server's order: RBAC, then the resourceVersion, then admission.
package apitest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The pod, and where its Leases are.
const (
	PodUID    = "0b5c7d3e-6f0a-4d0c-9a51-7c1e2f3a4b5c"
	Token     = "the-pods-token"
	Holder    = "web-1_5f1d"
	Namespace = "locks"
	Mark      = "lease-handoff.io/leaving"
)

const (
	leadersPath = "/apis/lease-handoff.io/v1alpha1/leaders/"
	leasesPath  = "/apis/coordination.k8s.io/v1/namespaces/" + Namespace + "/leases/"
)

// A Server is set up through its exported fields, before Start.
type Server struct {
	// UID is the pod's.
	UID string
	// Leader is the spec of the pod's Leader, or nil if it has none.
	Leader Object
	// Methods are the ones that the pod's Role allows for writes.
	Methods []string
	// FenceDelay is how many dry runs pass between the mark and the fence. Below 0, no fence rises by itself.
	FenceDelay int
	// Before runs ahead of each call, and may answer in the server's place.
	Before func(Call) *Answer
	// After runs once a call has taken effect, and may replace its answer.
	After func(Call) *Answer
	// HTTP1 turns HTTP/2 off.
	HTTP1 bool

	t           *testing.T
	mutex       sync.Mutex
	leases      map[string]Object
	version     int
	fenced      bool
	proven      bool
	calls       []Call
	connections map[string]bool
}

// New returns a server on which the pod holds the named Leases, and is fenced as soon as it marks one.
func New(t *testing.T, leases ...string) *Server {
	s := &Server{
		UID:         PodUID,
		Methods:     []string{http.MethodPut, http.MethodPatch},
		t:           t,
		leases:      map[string]Object{},
		connections: map[string]bool{},
	}
	var locks []Object
	for _, name := range leases {
		s.store(name, newLease(name))
		locks = append(locks, Object{"kind": "Lease", "namespace": Namespace, "name": name, "holder": Holder, "clear": "blank"})
	}
	if locks != nil {
		s.Leader = Object{"mode": "pre-stop", "release": "before-stop", "locks": locks}
	}
	return s
}

// Start serves until the test ends.
func (s *Server) Start() *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	server.EnableHTTP2 = !s.HTTP1
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	s.t.Cleanup(server.Close)
	return server
}

// RoundTrip answers without a network, so that a test can run under the clock of testing/synctest.
func (s *Server) RoundTrip(r *http.Request) (response *http.Response, err error) {
	defer func() {
		recovered := recover()
		if aborted, _ := recovered.(error); errors.Is(aborted, http.ErrAbortHandler) {
			err = aborted
		} else if recovered != nil {
			panic(recovered)
		}
	}()
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	recorder := httptest.NewRecorder()
	s.serve(recorder, r)
	return recorder.Result(), nil
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	call, err := s.readCall(r)
	if err != nil {
		return
	}
	answer := consult(s.Before, call)
	if answer == nil {
		answer = s.answer(call)
		if other := consult(s.After, call); other != nil {
			answer = other
		}
	}
	s.record(call, answer, r.RemoteAddr)
	answer.send(w, r)
}

func consult(hook func(Call) *Answer, call Call) *Answer {
	if hook == nil {
		return nil
	}
	return hook(call)
}

func (s *Server) answer(call Call) *Answer {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case call.Header.Get("Authorization") != "Bearer "+Token:
		return Refusal(http.StatusUnauthorized, "Unauthorized")
	case call.Step == ReadLeader && s.Leader != nil:
		return found(Object{"spec": s.Leader})
	case call.Step == ReadLeader || s.leases[call.Lease] == nil:
		return Refusal(http.StatusNotFound, "not found")
	case call.Step == Read:
		return found(s.leases[call.Lease])
	default:
		return s.write(call)
	}
}

func found(object Object) *Answer {
	body, _ := json.Marshal(object)
	return &Answer{Code: http.StatusOK, Body: string(body)}
}

func (s *Server) record(call Call, answer *Answer, connection string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	call.Code = answer.Code
	s.calls = append(s.calls, call)
	s.connections[connection] = true
}

// PatchLeader changes the Leader's spec as the controller would. A nil patch deletes the Leader.
func (s *Server) PatchLeader(patch Object) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if patch == nil {
		s.Leader = nil
	} else {
		s.Leader = patched(s.Leader, patch)
	}
}

// Calls returns the calls so far.
func (s *Server) Calls() []Call {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.calls)
}

// Trace returns the calls so far in short, such as "leader 200, read 404".
func (s *Server) Trace() string {
	var steps []string
	for _, call := range s.Calls() {
		steps = append(steps, fmt.Sprintf("%s %d", call.Step, call.Code))
	}
	return strings.Join(steps, ", ")
}

// Connections returns how many connections have carried a call.
func (s *Server) Connections() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return len(s.connections)
}
