package ownhook

import "testing"

// No path may steer the request away from the pod. Nothing is sent.
func FuzzNewRequest(f *testing.F) {
	for _, path := range []string{"/quit?a=b", "", "quit", "//app.example/", "https://app.example", "a:b", "@app.example", "%", "#"} {
		f.Add(`{"port":8080,"scheme":"HTTPS","path":"` + path + `","httpHeaders":[{"name":"Host","value":"h"}]}`)
	}
	f.Add(`{"port":65536}`)
	f.Add(`null`)
	f.Fuzz(func(t *testing.T, action string) {
		if request, err := newRequest(action, "127.0.0.2"); err == nil && request.URL.Hostname() != "127.0.0.2" {
			t.Errorf("goes to %s", request.URL)
		}
	})
}
