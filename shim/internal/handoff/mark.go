package handoff

import (
	"strings"
	"time"
)

const markAnnotation = "lease-handoff.io/leaving"

// A mark asks the controller to fence a pod, and says until when its shim waits for that.
type mark struct {
	podUID   string
	deadline time.Time
}

func newMark(podUID string, deadline time.Time) mark {
	return mark{podUID, deadline.Truncate(time.Millisecond)}
}

// parseMark returns the zero mark, which is nobody's, for text that is no mark.
func parseMark(text string) mark {
	podUID, until, _ := strings.Cut(text, "/")
	deadline, err := time.Parse(time.RFC3339, until)
	if err != nil {
		return mark{}
	}
	return mark{podUID, deadline}
}

func (m mark) String() string {
	return m.podUID + "/" + m.deadline.UTC().Format("2006-01-02T15:04:05.000Z")
}

// lastsUntil reports whether m asks for the fence of that pod up to that time.
func (m mark) lastsUntil(podUID string, until time.Time) bool {
	return m.podUID == podUID && !m.deadline.Before(until)
}
