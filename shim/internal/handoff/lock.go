package handoff

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"lease-handoff.io/shim/internal/kube"
)

// A conflict with a renewal is retried at once, but a Lease that changes all the time must not make the shim spin.
const triesWithoutPause = 3

var (
	// errLost means that the Lease is gone, or that the pod neither holds nor offers it.
	errLost        = errors.New("the pod no longer holds the lock")
	errUnknownLock = errors.New("this shim cannot write the lock")
)

// A lock reads and writes one of the Leases that the Leader lists. It is not for concurrent use.
type lock struct {
	leaderLock
	api    *kube.Client
	podUID string
	// last is nil when the Lease must be read again.
	last *lease
	// patchFirst remembers that the pod's Role allows patch but not update.
	patchFirst bool
	// maybeMarked is also set if the mark's write got no answer, since it may have been stored.
	maybeMarked bool
}

func newLock(api *kube.Client, podUID string, entry leaderLock) (*lock, error) {
	knownWrite := entry.Kind == "Lease" && (entry.Clear == "blank" || entry.Clear == "remove")
	if !knownWrite || entry.Holder == "" || !isName(entry.Namespace) || !isName(entry.Name) {
		return nil, fmt.Errorf("%w %+v", errUnknownLock, entry)
	}
	return &lock{leaderLock: entry, api: api, podUID: podUID}, nil
}

// isName rules out what would not stay one path segment, even when escaped.
func isName(text string) bool {
	return strings.Trim(text, ".") != ""
}

func (l *lock) path() string {
	return "/apis/coordination.k8s.io/v1/namespaces/" + url.PathEscape(l.Namespace) + "/leases/" + url.PathEscape(l.Name)
}

// edit calls step with the Lease. After a conflict it reads again, and step decides afresh.
func (l *lock) edit(ctx context.Context, step func(*lease) error) (err error) {
	for range triesWithoutPause {
		if err = l.read(ctx); err == nil {
			err = step(l.last)
		}
		if !kube.IsConflict(err) {
			break
		}
	}
	if kube.IsNotFound(err) {
		return errLost
	}
	return err
}

// editOwn is edit for a Lease that the pod still holds or offers.
func (l *lock) editOwn(ctx context.Context, step func(*lease) error) error {
	return l.edit(ctx, func(current *lease) error {
		if current.holder != l.Holder && !current.offeredBy(l.podUID) {
			return errLost
		}
		return step(current)
	})
}

// forget makes the next step read the Lease. A step that writes nothing gets no conflict to show that its copy is stale.
func (l *lock) forget() {
	l.last = nil
}

func (l *lock) read(ctx context.Context) error {
	if l.last != nil {
		return nil
	}
	data, err := l.api.Get(ctx, l.path())
	if err == nil {
		l.last, err = parseLease(data)
	}
	return err
}

func (l *lock) write(ctx context.Context, patch object) error {
	data, err := l.send(ctx, patch, false)
	if err == nil {
		// The write has landed. If its answer is unreadable, the next step reads again.
		l.last, _ = parseLease(data)
	}
	return err
}

func (l *lock) dryRun(ctx context.Context, patch object) error {
	_, err := l.send(ctx, patch, true)
	return err
}

// send uses update or patch, whichever the pod's Role allows: electors need only one of them.
func (l *lock) send(ctx context.Context, patch object, dryRun bool) ([]byte, error) {
	data, err := l.sendOnce(ctx, patch, dryRun)
	if kube.IsForbidden(err) {
		l.patchFirst = !l.patchFirst
		data, err = l.sendOnce(ctx, patch, dryRun)
	}
	if err != nil && !kube.IsFenced(err) {
		l.forget()
	}
	return data, err
}

func (l *lock) sendOnce(ctx context.Context, patch object, dryRun bool) ([]byte, error) {
	method, content := http.MethodPatch, patch
	if !l.patchFirst {
		// The Lease's UID goes along, which keeps an update from creating a deleted Lease anew.
		method, content = http.MethodPut, merge(l.last.raw, patch)
	}
	body, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	return l.api.Write(ctx, method, l.path(), body, dryRun)
}
