package handoff

import (
	"testing"
	"time"
)

func TestReleaseIsBackdatedFromTheEarlierOfRenewalAndNow(t *testing.T) {
	now := time.Date(2020, 1, 2, 12, 0, 0, 0, time.UTC)
	for renewTime, want := range map[string]string{
		`"2020-01-02T20:00:00.5+09:00"`: "2020-01-02T09:59:45.500000Z",
		`"2020-01-03T00:00:00.000000Z"`: "2020-01-02T10:59:45.000000Z",
		`null`:                          "2020-01-02T10:59:45.000000Z",
	} {
		held, err := parseLease([]byte(
			`{"metadata":{"resourceVersion":"1"},"spec":{"leaseDurationSeconds":15,"renewTime":` + renewTime + `}}`))
		if err != nil {
			t.Fatal(err)
		}
		if got := held.released(false, now)["spec"].(object)["renewTime"]; got != want {
			t.Errorf("%s: got %s, want %s", renewTime, got, want)
		}
	}
}
