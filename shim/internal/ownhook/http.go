package ownhook

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
)

// The kubelet's limits.
const (
	maxRequests  = 10
	maxBodyBytes = 10 << 10
)

// httpGetAction has no host: the webhook does not wrap a hook that names one.
type httpGetAction struct {
	Scheme      string `json:"scheme"`
	Port        uint16 `json:"port"`
	Path        string `json:"path"`
	HTTPHeaders []struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	} `json:"httpHeaders"`
}

// HTTPGet is an httpGet handler, given as JSON with a numeric port. Any answer is a success, 500 included.
func HTTPGet(action string) Hook {
	return func() (int, error) {
		request, err := newRequest(action, os.Getenv("LEASE_HANDOFF_POD_IP"))
		if err == nil {
			err = sendWithFallback(request)
		}
		if err != nil {
			return Failed, err
		}
		return 0, nil
	}
}

func newRequest(actionJSON, podIP string) (*http.Request, error) {
	var action httpGetAction
	if err := json.Unmarshal([]byte(actionJSON), &action); err != nil {
		return nil, fmt.Errorf("--http-get: %w", err)
	}
	// The path may hold a query. One that does not parse is sent as plain text.
	target, err := url.Parse(action.Path)
	if err != nil {
		target = &url.URL{Path: action.Path}
	}
	target.Scheme = cmp.Or(strings.ToLower(action.Scheme), "http")
	// Without the pod's address, loopback still reaches an app that listens on all of them.
	address := net.JoinHostPort(cmp.Or(podIP, "127.0.0.1"), strconv.Itoa(int(action.Port)))
	target.Host = address
	request, err := http.NewRequest(http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	// A path such as "a:b" parses as an opaque URL, which drops the host.
	if request.URL.Host != address {
		return nil, fmt.Errorf("--http-get: %q is not a path", action.Path)
	}
	for _, header := range action.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	addDefaults(request.Header)
	request.Host = request.Header.Get("Host")
	return request, nil
}

func addDefaults(header http.Header) {
	if header.Values("User-Agent") == nil {
		// Apps and meshes recognise the kubelet's call by this prefix. It would go on with the node's version.
		header.Set("User-Agent", "kube-lifecycle/lease-handoff-shim")
	}
	if header.Values("Accept") == nil {
		header.Set("Accept", "*/*")
	} else if header.Get("Accept") == "" {
		header.Del("Accept")
	}
}

func sendWithFallback(request *http.Request) error {
	err := send(request)
	if !errors.Is(err, http.ErrSchemeMismatch) {
		return err
	}
	plain := request.Clone(request.Context())
	plain.URL.Scheme = "http"
	plain.Header.Del("Authorization")
	return send(plain)
}

func send(request *http.Request) error {
	client := http.Client{
		// Not the default transport, which would obey the app's HTTP_PROXY.
		Transport: &http.Transport{
			TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // Nor does the kubelet verify.
		},
		CheckRedirect: sameHostOnly,
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// A handler that sends its headers first and then drains is done only when its body ends.
	if response.ContentLength <= maxBodyBytes {
		_, _ = io.CopyN(io.Discard, response.Body, maxBodyBytes)
	}
	return nil
}

func sameHostOnly(next *http.Request, sent []*http.Request) error {
	if next.URL.Hostname() != sent[0].URL.Hostname() {
		return http.ErrUseLastResponse
	}
	if len(sent) >= maxRequests {
		return fmt.Errorf("gave up at redirect %d", maxRequests)
	}
	return nil
}
