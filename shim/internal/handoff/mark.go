package handoff

import (
	"context"
	"errors"
	"strings"
	"time"

	"lease-handoff.io/shim/internal/kube"
)

const waitSuffix = "/wait"

var errDeclined = errors.New("the pod is not being deleted")

// A mark tells the controller that the app's own hook has run, and until when the shim waits for the answer.
type mark struct {
	podUID   string
	deadline time.Time
	// wait asks for the offer. Any other mark asks for the fence.
	wait bool
}

func newMark(podUID string, deadline time.Time) mark {
	return mark{podUID: podUID, deadline: deadline.Truncate(time.Millisecond)}
}

// parseMark returns the zero mark, which is nobody's, for text that is no mark.
func parseMark(text string) mark {
	text, wait := strings.CutSuffix(text, waitSuffix)
	podUID, until, _ := strings.Cut(text, "/")
	deadline, err := time.Parse(time.RFC3339, until)
	if err != nil {
		return mark{}
	}
	return mark{podUID, deadline, wait}
}

func (m mark) String() string {
	text := m.podUID + "/" + m.deadline.UTC().Format("2006-01-02T15:04:05.000Z")
	if m.wait {
		return text + waitSuffix
	}
	return text
}

func (m mark) lastsUntil(podUID string, until time.Time) bool {
	return m.podUID == podUID && !m.deadline.Before(until)
}

// declines reports whether the controller has declined the Lease's mark, and whether that applies to the shim whose mark
// is own. It does not if the mark is another shim's and has expired: the pod may have been deleted since then.
func (l *lease) declines(own mark, now time.Time) bool {
	return l.declined == l.mark && parseMark(l.mark).lastsUntil(own.podUID, earlier(now, own.deadline))
}

func (l *lock) setMark(ctx context.Context, current *lease, own mark) error {
	err := l.write(ctx, current.marked(own))
	l.maybeMarked = l.maybeMarked || kube.MayHaveLanded(err)
	return err
}

// unmark removes this shim's mark or a declined one. What it leaves, the controller removes.
func (l *lock) unmark(ctx context.Context, own mark) error {
	if !l.maybeMarked {
		return nil
	}
	return repeat(ctx, func() (bool, error) {
		err := l.edit(ctx, func(current *lease) error {
			if current.mark != own.String() && !current.declines(own, time.Now()) {
				return nil
			}
			return l.write(ctx, current.unmarked())
		})
		return kube.IsTransient(err), err
	})
}
