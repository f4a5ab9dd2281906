package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lease-handoff.io/shim/internal/apitest"
)

// An app serves the httpGet hook, and remembers its requests.
type app struct {
	*httptest.Server
	mutex    sync.Mutex
	requests []*http.Request
}

func newApp(t *testing.T, handler http.HandlerFunc) *app {
	a := &app{}
	a.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.mutex.Lock()
		a.requests = append(a.requests, r)
		a.mutex.Unlock()
		handler(w, r)
	}))
	a.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(a.Close)
	return a
}

func startApp(t *testing.T, handler http.HandlerFunc) *app {
	a := newApp(t, handler)
	a.Start()
	return a
}

func answerOK(http.ResponseWriter, *http.Request) {}

func (a *app) port() int {
	return a.Listener.Addr().(*net.TCPAddr).Port
}

// hook is the flag that calls the app. Each of fields is JSON, such as `"path":"/"`.
func (a *app) hook(fields ...string) string {
	return "--http-get={" + strings.Join(append(fields, fmt.Sprint(`"port":`, a.port())), ",") + "}"
}

func (a *app) got(t *testing.T, count int) []*http.Request {
	t.Helper()
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if len(a.requests) != count {
		t.Fatalf("got %d requests, want %d", len(a.requests), count)
	}
	return a.requests
}

func TestHTTPGetGoesToThePodsAddress(t *testing.T) {
	each(t, map[string]string{"IPv4": "127.0.0.2", "IPv6": "::1"}, func(t *testing.T, ip string) {
		listener, err := net.Listen("tcp", net.JoinHostPort(ip, "0"))
		if err != nil {
			t.Skip(err)
		}
		a, c := newApp(t, answerOK), bare(t)
		must(t, a.Listener.Close())
		a.Listener = listener
		a.Start()
		c.env = append(c.env, "LEASE_HANDOFF_POD_IP="+ip)
		c.preStop(longGrace, a.hook())
		request := a.got(t, 1)[0]
		equal(t, request.Host, listener.Addr().String())
		equal(t, request.Header.Get("Accept"), "*/*")
		contains(t, request.UserAgent(), "kube-lifecycle/")
	})
}

func TestHTTPGetPath(t *testing.T) {
	type path struct{ written, sent string }
	each(t, map[string]path{
		"query":      {"/quit?wait=5&a=%20", "/quit?wait=5&a=%20"},
		"no slash":   {"quit", "/quit"},
		"space":      {"/a b", "/a%20b"},
		"bad escape": {"/100%", "/100%25"},
		"a host":     {"//localhost:1/quit", "/quit"},
	}, func(t *testing.T, p path) {
		a := startApp(t, answerOK)
		bare(t).preStop(longGrace, a.hook(fmt.Sprintf(`"path":%q`, p.written)))
		equal(t, a.got(t, 1)[0].RequestURI, p.sent)
	})
}

func TestHTTPGetHeaders(t *testing.T) {
	t.Parallel()
	a := startApp(t, answerOK)
	bare(t).preStop(longGrace, a.hook(`"httpHeaders":[{"name":"x-step","value":"1"},{"name":"X-Step","value":"2"},
		{"name":"host","value":"app.example"},{"name":"Accept","value":""},{"name":"User-Agent","value":"mine"}]`))
	request := a.got(t, 1)[0]
	equal(t, strings.Join(request.Header.Values("X-Step"), "|"), "1|2")
	equal(t, request.Host, "app.example")
	equal(t, len(request.Header.Values("Accept")), 0)
	equal(t, request.UserAgent(), "mine")
}

func TestHTTPGetSucceedsOnAnyStatus(t *testing.T) {
	t.Parallel()
	a := startApp(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	bare(t).preStop(longGrace, a.hook())
	a.got(t, 1)
}

func TestHTTPGetFailsWithoutAnAnswer(t *testing.T) {
	t.Parallel()
	a := startApp(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	equal(t, bare(t).run("pre-stop", longGrace, a.hook()).status, 1)
	a.got(t, 1)
}

func TestHTTPSVerifiesNoCertificateAndFallsBackWithoutCredentials(t *testing.T) {
	each(t, map[string]bool{"TLS": true, "plain": false}, func(t *testing.T, secure bool) {
		a := newApp(t, answerOK)
		if secure {
			a.StartTLS()
		} else {
			a.Start()
		}
		bare(t).preStop(longGrace, a.hook(`"scheme":"HTTPS"`, `"httpHeaders":[{"name":"Authorization","value":"x"}]`))
		equal(t, a.got(t, 1)[0].Header.Get("Authorization") == "x", secure)
	})
}

func TestHTTPGetGivesUpAtTheTenthRedirect(t *testing.T) {
	t.Parallel()
	a := startApp(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/again", http.StatusFound) })
	equal(t, bare(t).run("pre-stop", longGrace, a.hook()).status, 1)
	a.got(t, 10)
}

func TestHTTPGetFollowsRedirectsOnItsHostnameOnly(t *testing.T) {
	each(t, map[string]string{"same": "127.0.0.1", "other": "localhost"}, func(t *testing.T, host string) {
		next := startApp(t, answerOK)
		a := startApp(t, http.RedirectHandler(fmt.Sprintf("http://%s:%d", host, next.port()), http.StatusFound).ServeHTTP)
		bare(t).preStop(longGrace, a.hook())
		next.got(t, map[string]int{"127.0.0.1": 1, "localhost": 0}[host])
	})
}

// Go never uses a proxy for the names 127.0.0.1 and localhost, but it would for this spelling.
func TestNoCallObeysTheAppsProxy(t *testing.T) {
	t.Parallel()
	proxy, a := startApp(t, answerOK), startApp(t, answerOK)
	c := connected(t, apitest.New(t, "web"))
	c.env = append(c.env, "HTTP_PROXY="+proxy.URL, "HTTPS_PROXY="+proxy.URL,
		"LEASE_HANDOFF_POD_IP=LOCALHOST", "KUBERNETES_SERVICE_HOST=LOCALHOST")
	contains(t, c.preStop(longGrace, a.hook()).stderr, "failed to verify certificate")
	a.got(t, 1)
	proxy.got(t, 0)
}

func TestHandoffWaitsForTheEndOfTheHooksBody(t *testing.T) {
	t.Parallel()
	var drained atomic.Bool
	a := startApp(t, func(w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).Flush()
		time.Sleep(time.Second)
		drained.Store(true)
	})
	api := apitest.New(t, "web")
	api.Before = func(apitest.Call) *apitest.Answer {
		equal(t, drained.Load(), true)
		return nil
	}
	connected(t, api).preStop(longGrace, a.hook())
	expectHolder(t, api, "", "web")
}
