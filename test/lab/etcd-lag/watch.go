package main

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	poll = 10 * time.Millisecond
	// Beyond this many reads that are held back, etcd keeps the rest.
	backlog = 4096
	// The key is near the start of a stream's first request.
	openingBytes = 512
)

// A watch is one gRPC stream. An API server has an etcd client for each resource, so a stream carries only one.
type watch struct {
	file    string
	mutex   sync.Mutex
	opening []byte
}

type chunk struct {
	data    []byte
	err     error
	arrived time.Time
}

type body struct {
	io.Reader
	io.Closer
}

func (w *watch) open(transport http.RoundTripper, request *http.Request) (*http.Response, error) {
	request.Body = body{io.TeeReader(request.Body, w), request.Body}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	chunks := make(chan chunk, backlog)
	late, sink := io.Pipe()
	go receive(request.Context(), response.Body, chunks)
	go w.deliver(request.Context(), chunks, sink)
	response.Body = late
	return response, nil
}

// Write notes the start of what the API server sends.
func (w *watch) Write(data []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.opening = append(w.opening, data[:min(len(data), openingBytes-len(w.opening))]...)
	return len(data), nil
}

func (w *watch) concerns(resource string) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return bytes.Contains(w.opening, []byte("/registry/"+resource+"/"))
}

// isDue reads the file each time, so that a change holds from the moment that it is written.
func (w *watch) isDue(arrived time.Time) bool {
	text, _ := os.ReadFile(w.file)
	words := strings.Fields(string(text))
	if len(words) == 0 || !slices.ContainsFunc(words[1:], w.concerns) {
		return true
	}
	milliseconds, err := strconv.Atoi(words[0])
	return err == nil && time.Since(arrived) >= time.Duration(milliseconds)*time.Millisecond
}

func receive(ctx context.Context, source io.ReadCloser, chunks chan<- chunk) {
	defer close(chunks)
	defer func() { _ = source.Close() }()
	buffer := make([]byte, 32<<10)
	for {
		count, err := source.Read(buffer)
		select {
		case chunks <- chunk{bytes.Clone(buffer[:count]), err, time.Now()}:
		case <-ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

func (w *watch) deliver(ctx context.Context, chunks <-chan chunk, sink *io.PipeWriter) {
	defer func() { sink.CloseWithError(ctx.Err()) }()
	for next := range chunks {
		for ctx.Err() == nil && !w.isDue(next.arrived) {
			time.Sleep(poll)
		}
		if _, err := sink.Write(next.data); err != nil {
			return
		}
		if next.err != nil {
			sink.CloseWithError(next.err)
		}
	}
}
