package main

import (
	"context"
	"time"

	coordination "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// beat overwrites the holder whoever it is, as each replica of the VPA's admission controller does.
func (e *election) beat(ctx context.Context) {
	for ctx.Err() == nil {
		if lease, err := e.read(ctx); err == nil {
			e.store(ctx, lease, metav1.NowMicro())
		}
		time.Sleep(e.retryPeriod)
	}
}

// resume elects as kubert does: a Lease under its own name makes it lead, with no write until the renewal is due.
func (e *election) resume(work context.Context) {
	for work.Err() == nil {
		if due, leads := e.claim(work); leads {
			term, stop := context.WithCancel(work)
			go e.lead(term)
			for leads {
				time.Sleep(time.Until(due))
				e.writing.Lock()
				if due, leads = e.claim(work); !leads {
					stop()
				}
				e.writing.Unlock()
			}
			stop()
			e.leading.Store(false)
			log.Info("lost", "lock", e.lock.Name)
		}
		time.Sleep(time.Second)
	}
}

// claim says whether this process leads, and when it must renew.
func (e *election) claim(ctx context.Context) (time.Time, bool) {
	lease, err := e.read(ctx)
	if err != nil {
		return time.Time{}, false
	}
	now, spec := metav1.NowMicro(), lease.Spec
	held := spec.HolderIdentity != nil && *spec.HolderIdentity != "" && now.Sub(spec.RenewTime.Time) < e.leaseDuration
	switch {
	case !held:
		lease.Spec.AcquireTime = &now
	case *spec.HolderIdentity != e.identity:
		return time.Time{}, false
	case now.Sub(spec.RenewTime.Time) < e.retryPeriod:
		return spec.RenewTime.Add(e.retryPeriod), true
	}
	return now.Add(e.retryPeriod), e.store(ctx, lease, now)
}

func (e *election) read(ctx context.Context) (*coordination.Lease, error) {
	lease, err := e.client.CoordinationV1().Leases(e.lock.Namespace).Get(ctx, e.lock.Name, metav1.GetOptions{})
	if errors.IsNotFound(err) {
		return &coordination.Lease{ObjectMeta: e.lock}, nil
	}
	return lease, err
}

func (e *election) store(ctx context.Context, lease *coordination.Lease, now metav1.MicroTime) bool {
	leases := e.client.CoordinationV1().Leases(e.lock.Namespace)
	lease.Spec.HolderIdentity, lease.Spec.RenewTime = &e.identity, &now
	lease.Spec.LeaseDurationSeconds = new(int32(e.leaseDuration.Seconds()))
	var err error
	if lease.ResourceVersion == "" {
		_, err = leases.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return err == nil
}
