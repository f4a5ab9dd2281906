package handoff

import (
	"encoding/json"
	"os"
	"testing"
	"time"
)

// The controller's tests read the same file.
func TestReleaseMatchesTheVectors(t *testing.T) {
	var vectors struct {
		Now   time.Time
		Cases []struct {
			Name, Clear string
			Lease       json.RawMessage
			Released    object
		}
	}
	data, err := os.ReadFile("testdata/releases.json")
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, &vectors); err != nil || len(vectors.Cases) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	for _, c := range vectors.Cases {
		held, err := parseLease(c.Lease)
		if err != nil {
			t.Fatal(err)
		}
		patch := held.released(c.Clear == "remove", vectors.Now)
		if got, want := stored(merge(held.raw, patch)), stored(c.Released); got != want {
			t.Errorf("%s:\n got %s\nwant %s", c.Name, got, want)
		}
		if patch["metadata"].(object)["resourceVersion"] != held.resourceVersion {
			t.Errorf("%s: the write is not conditional", c.Name)
		}
	}
}

// stored is the Lease as JSON, without the empty maps that the API server drops.
func stored(lease object) string {
	metadata := lease["metadata"].(object)
	for key, value := range metadata {
		if inner, isMap := value.(object); isMap && len(inner) == 0 {
			delete(metadata, key)
		}
	}
	text, _ := json.Marshal(lease)
	return string(text)
}
