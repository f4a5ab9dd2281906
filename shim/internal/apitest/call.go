package apitest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// A Step is what a call is for, judged by its content.
type Step string

// The shim's calls.
const (
	ReadLeader Step = "leader"
	Read       Step = "read"
	WaitMark   Step = "wait-mark"
	SetMark    Step = "mark"
	DryRun     Step = "dry-run"
	Release    Step = "release"
	Unmark     Step = "unmark"
)

// A Call is one request. Code is set once it is answered.
type Call struct {
	Step    Step
	Lease   string
	Method  string
	Query   url.Values
	Header  http.Header
	Body    Object
	Arrived time.Time
	Code    int
}

func (s *Server) readCall(r *http.Request) (Call, error) {
	call := Call{
		Lease:   strings.TrimPrefix(r.URL.Path, leasesPath),
		Method:  r.Method,
		Query:   r.URL.Query(),
		Header:  r.Header,
		Arrived: time.Now(),
	}
	body, err := io.ReadAll(r.Body)
	if err == nil && len(body) > 0 {
		call.Body, err = decode(body)
	}
	switch {
	case r.URL.Path == leadersPath+s.UID:
		call.Step = ReadLeader
	case r.Method == http.MethodGet:
		call.Step = Read
	default:
		call.Step = stepOf(call)
	}
	return call, err
}

func stepOf(write Call) Step {
	switch mark := MarkOf(write.Body); {
	case write.Query.Get("dryRun") == "All":
		return DryRun
	case Text(write.Body, "spec", "leaseDurationSeconds") == "1":
		return Release
	case strings.HasSuffix(mark, "/wait"):
		return WaitMark
	case mark != "":
		return SetMark
	default:
		return Unmark
	}
}

// An Answer is what the client gets.
type Answer struct {
	Code     int
	Body     string
	Location string
}

// The two ways to give no answer.
var (
	Hang = &Answer{}
	Cut  = &Answer{Code: -1}
)

// Refusal is an answer with a Status.
func Refusal(code int, message string) *Answer {
	body, _ := json.Marshal(Object{"kind": "Status", "status": "Failure", "code": code, "message": message})
	return &Answer{Code: code, Body: string(body)}
}

func (a *Answer) send(w http.ResponseWriter, r *http.Request) {
	if a == Hang {
		<-r.Context().Done()
	}
	if a == Hang || a == Cut {
		panic(http.ErrAbortHandler)
	}
	if a.Location != "" {
		w.Header().Set("Location", a.Location)
	}
	w.WriteHeader(a.Code)
	_, _ = io.WriteString(w, a.Body) //nolint:gosec // No browser reads this.
}
