package handoff

import (
	"encoding/json"
	"net/url"
	"path"
	"reflect"
	"strings"
	"testing"
	"time"
)

func FuzzParseMark(f *testing.F) {
	for _, seed := range []string{"u/2020-01-02T03:04:05.678Z", "u/2020-01-02T03:04:05+09:00", "u/2020-01-02T03:04:05.678Z/wait", "u/", "/", "a/b/c", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		found := parseMark(text)
		if found.lastsUntil("u", time.Unix(0, 0)) && !strings.HasPrefix(text, "u/") {
			t.Errorf("%q counts for the pod u", text)
		}
		if year := found.deadline.UTC().Year(); year < 0 || year > 9999 {
			return
		}
		written := newMark(found.podUID, found.deadline)
		written.wait = found.wait
		again := parseMark(written.String())
		if again.podUID != written.podUID || !again.deadline.Equal(written.deadline) || again.wait != written.wait {
			t.Errorf("%v is read back as %v", written, again)
		}
	})
}

func FuzzParseLeader(f *testing.F) {
	for _, name := range []string{"web", "../secrets", "a?dryRun=All", "a#b", "%2e%2e", "..", ""} {
		f.Add(`{"spec":{"release":"before-stop","locks":[{"kind":"Lease","namespace":"n","name":"` + name +
			`","holder":"h","clear":"blank"}]}}`)
	}
	f.Add(`{"spec":{"release":"before-stop","locks":[null]}}`)
	f.Add(`null`)
	f.Fuzz(func(t *testing.T, text string) {
		found, _ := parseLeader([]byte(text))
		for _, entry := range found.Locks {
			c, err := newLock(nil, "u", entry)
			if err != nil {
				continue
			}
			target, err := url.Parse(c.path())
			if err != nil || target.RawQuery != "" || target.Fragment != "" || c.Holder == "" {
				t.Fatalf("%+v: %v", c, err)
			}
			if ok, _ := path.Match("/apis/coordination.k8s.io/v1/namespaces/*/leases/*", path.Clean(c.path())); !ok {
				t.Errorf("%q is no Lease's path", c.path())
			}
		}
	})
}

func FuzzParseLease(f *testing.F) {
	for _, spec := range []string{
		`{"holderIdentity":"h","leaseDurationSeconds":15,"renewTime":"2020-01-02T03:04:05.678901Z","new":1e999}`,
		`{"leaseDurationSeconds":2147483647,"renewTime":"9999-01-02T03:04:05.678901+09:00"}`,
		`{"renewTime":null}`, `{}`, `null`, `[]`,
	} {
		f.Add(`{"metadata":{"resourceVersion":"7","annotations":{"lease-handoff.io/leaving":"x"}},"spec":` + spec + `}`)
	}
	f.Add(`{"metadata":{}}`)
	f.Fuzz(func(t *testing.T, text string) {
		held, err := parseLease([]byte(text))
		if err != nil {
			return
		}
		patch := held.released(false, time.Unix(1_700_000_000, 0))
		update := merge(held.raw, patch)
		if _, err := json.Marshal(update); err != nil {
			t.Fatal(err)
		}
		metadata := update["metadata"].(object)
		if metadata["resourceVersion"] == "" || metadata["annotations"].(object)[markAnnotation] != nil ||
			update["spec"].(object)["holderIdentity"] != "" {
			t.Errorf("the release is %v", update)
		}
		if again, _ := parseLease([]byte(text)); !reflect.DeepEqual(again.raw, held.raw) {
			t.Errorf("the Lease as read was changed to %v", held.raw)
		}
	})
}
