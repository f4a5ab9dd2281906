package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

// currentTerm is the term that this process leads in, or empty.
var currentTerm atomic.Value

// follow works on behalf of the elector in the same pod, as beside an elector sidecar, and never touches the lock.
// While the elector does not answer, it works on for the renew deadline.
func (e *election) follow(ctx context.Context) {
	var term string
	var confirmed time.Time
	for n := 1; ctx.Err() == nil; n++ {
		asked := time.Now()
		if answer, err := askTerm(); err == nil && answer != "" {
			term, confirmed = answer, asked
		}
		if time.Since(confirmed) < e.renewDeadline {
			// A write that SIGTERM cancelled could still land after the exit.
			e.write(context.Background(), fmt.Appendf(nil, `{"data":{"pod":%q,"term":%q,"n":"w%d"}}`, e.pod, term, n))
		}
		select {
		case <-time.After(e.writeGap):
		case <-ctx.Done():
		}
	}
}

func askTerm() (string, error) {
	response, err := (&http.Client{Timeout: time.Second}).Get("http://127.0.0.1:8080/term")
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	term, err := io.ReadAll(response.Body)
	return string(term), err
}
