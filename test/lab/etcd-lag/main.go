// Command etcd-lag stands between one API server and etcd, and can hold back the watches of chosen resources.
// Reads and writes pass at once, so the server works as ever, but for its caches of those resources.
//
//	etcd-lag LISTEN ETCD FILE
//
// While FILE exists, it reads "hold" or a number of milliseconds, and then the resources' paths below /registry.
package main

import (
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
)

const watchMethod = "/etcdserverpb.Watch/Watch"

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: etcd-lag LISTEN ETCD FILE")
	}
	listen, etcd, file := os.Args[1], os.Args[2], os.Args[3]

	// gRPC without TLS is HTTP/2 from the first byte.
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	transport := &http.Transport{Protocols: &protocols}

	proxy := &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) { request.SetURL(&url.URL{Scheme: "http", Host: etcd}) },
		Transport: roundTripper(func(request *http.Request) (*http.Response, error) {
			if request.URL.Path != watchMethod {
				return transport.RoundTrip(request)
			}
			return (&watch{file: file}).open(transport, request)
		}),
	}
	server := &http.Server{Addr: listen, Handler: proxy, Protocols: &protocols}
	log.Fatal(server.ListenAndServe())
}

type roundTripper func(*http.Request) (*http.Response, error)

func (send roundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	return send(request)
}
