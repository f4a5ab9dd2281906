package handoff

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"lease-handoff.io/shim/internal/kube"
)

// A conflict with a renewal is retried at once, but a Lease that changes all the time must not make the shim spin.
const triesWithoutPause = 3

// errLost means that the Lease is gone, or no longer names the pod's holder.
var errLost = errors.New("the pod no longer holds the lock")

// A lock reads and writes the Lease of one claim. It is not for concurrent use.
type lock struct {
	claim
	api *kube.Client
	// last is nil when the Lease must be read again.
	last *lease
	// patchFirst remembers that the pod's Role allows patch but not update.
	patchFirst bool
	// maybeMarked is also set if the mark's write got no answer, since it may have been stored.
	maybeMarked bool
	// maybeOffered is also set if the offer's write got no answer, since it may have been stored.
	maybeOffered bool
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

// editHeld is edit for a Lease that still names the pod's holder.
func (l *lock) editHeld(ctx context.Context, step func(*lease) error) error {
	return l.edit(ctx, func(current *lease) error {
		if current.holder != l.Holder {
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
	if err != nil && !kube.IsFenced(err) && !kube.IsGated(err) {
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
