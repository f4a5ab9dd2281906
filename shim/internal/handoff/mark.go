package handoff

import (
	"errors"
	"strings"
	"time"
)

const (
	markAnnotation = "lease-handoff.io/leaving"
	// The controller copies a mark here when it finds that the pod is not being deleted.
	declinedAnnotation = "lease-handoff.io/declined"
	// With this ending a mark only asks whether the pod is being deleted, and raises no fence.
	askingSuffix = "/wait"
)

var errDeclined = errors.New("the pod is not being deleted")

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

func (m mark) asking() string {
	return m.String() + askingSuffix
}

// declines reports whether the controller has declined the Lease's mark, and whether that applies to the shim whose mark
// is own. It does not if the mark is another shim's and has expired: the pod may have been deleted since then.
func (l *lease) declines(own mark, now time.Time) bool {
	found := parseMark(strings.TrimSuffix(l.mark, askingSuffix))
	return l.declined == l.mark && (found.lastsUntil(own.podUID, now) || found.lastsUntil(own.podUID, own.deadline))
}

// lastsUntil reports whether m asks for the fence of that pod up to that time.
func (m mark) lastsUntil(podUID string, until time.Time) bool {
	return m.podUID == podUID && !m.deadline.Before(until)
}
