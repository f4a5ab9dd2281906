package main

import (
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// serve lets a test steer the process.
//
//	/healthz          200, or 500 once /fail has been called
//	/exit?code=N      exits at once, releasing nothing
//	/hook?sleep=1s    logs the request, waits, and logs again
//	/term             the term that it leads in, if any
func serve(port int) {
	var failing atomic.Bool
	http.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) {
		if failing.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	http.HandleFunc("/fail", func(http.ResponseWriter, *http.Request) { failing.Store(true) })
	http.HandleFunc("/exit", func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.FormValue("code"))
		w.Header().Set("Content-Length", "0") // So that the flush sends the whole answer.
		must(0, http.NewResponseController(w).Flush())
		exit(code)
	})
	http.HandleFunc("/term", func(w http.ResponseWriter, _ *http.Request) {
		term, _ := currentTerm.Load().(string)
		_, _ = fmt.Fprint(w, term)
	})
	http.HandleFunc("/hook", func(_ http.ResponseWriter, r *http.Request) {
		log.Info("hook", "url", r.RequestURI, "host", r.Host, "headers", r.Header)
		sleep, _ := time.ParseDuration(r.FormValue("sleep"))
		time.Sleep(sleep)
		log.Info("hook-done")
	})
	must(0, http.ListenAndServe(fmt.Sprintf(":%d", port), nil))
}

func call(path string) {
	if must(http.Get("http://127.0.0.1:8080"+path)).StatusCode != http.StatusOK {
		exit(1)
	}
}
