// Package kube calls the API server as the pod's service account.
package kube

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Manager is the shim's User-Agent and field manager. The controller tells by it who freed a lock.
const Manager = "lease-handoff-shim"

const (
	// The API server accepts no larger object.
	maxBodyBytes = 3 << 20
	// HTTP/2 needs one connection. Where it is off, each costs a handshake and some of the app's memory.
	maxConnections = 8
	// A wait can last minutes. Without pings, every call would go on using the connection to a server that is lost.
	pingTimeout = 5 * time.Second
)

// A Client is safe for concurrent use.
type Client struct {
	server    string
	token     string
	transport http.RoundTripper
}

// New returns a client that sends its calls to server through transport.
func New(server, token string, transport http.RoundTripper) *Client {
	return &Client{server: server, token: token, transport: transport}
}

// InCluster finds the server in the environment, and the token and the CA in accountDir.
func InCluster(accountDir string) (*Client, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, errors.New("KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set")
	}
	token, err := os.ReadFile(filepath.Join(accountDir, "token"))
	if err != nil {
		return nil, err
	}
	ca, err := os.ReadFile(filepath.Join(accountDir, "ca.crt"))
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return nil, errors.New("ca.crt holds no certificate")
	}
	// Some who set the variable by hand put an IPv6 address in brackets.
	server := "https://" + net.JoinHostPort(strings.Trim(host, "[]"), port)
	// A bare transport obeys no HTTPS_PROXY and follows no redirect, so the token goes to the server alone.
	return New(server, strings.TrimSpace(string(token)), &http.Transport{
		TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: pingTimeout, PingTimeout: pingTimeout},
		MaxConnsPerHost:     maxConnections,
		MaxIdleConnsPerHost: maxConnections,
	}), nil
}

// Get returns the JSON of the object at path.
func (c *Client) Get(ctx context.Context, path string) ([]byte, error) {
	return c.send(ctx, http.MethodGet, path, nil)
}

// Write sends a whole object with PUT, or a merge patch with PATCH, and returns the resulting object.
func (c *Client) Write(ctx context.Context, method, path string, body []byte, dryRun bool) ([]byte, error) {
	path += "?fieldManager=" + Manager
	if dryRun {
		path += "&dryRun=All"
	}
	return c.send(ctx, method, path, body)
}

func (c *Client) send(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.server+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("User-Agent", Manager)
	request.Header.Set("Accept", "application/json")
	switch method {
	case http.MethodPut:
		request.Header.Set("Content-Type", "application/json")
	case http.MethodPatch:
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxBodyBytes))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	if response.StatusCode != http.StatusOK {
		return nil, parseRefusal(response.StatusCode, answer)
	}
	return answer, nil
}
