package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// resourceLock gives the kind of lock that --kind names. client-go itself has dropped all but the Lease.
func (e *election) resourceLock() resourcelock.Interface {
	lease := &resourcelock.LeaseLock{
		LeaseMeta:  e.lock,
		Client:     e.client.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: e.identity},
	}
	annotated := func(resource string) resourcelock.Interface {
		return &annotatedLock{LeaseLock: lease, client: e.client.CoreV1().RESTClient(), resource: resource}
	}
	switch kind := e.kinds[e.lock.Name]; kind {
	case "":
		return lease
	case "configmaps", "endpoints":
		return annotated(kind)
	case "configmapsleases", "endpointsleases":
		return &resourcelock.MultiLock{Primary: annotated(strings.TrimSuffix(kind, "leases")), Secondary: lease}
	default:
		return must(lease, fmt.Errorf("unknown kind of lock %q", kind))
	}
}

// annotatedLock keeps the record in an annotation of a ConfigMap or an Endpoints object.
type annotatedLock struct {
	*resourcelock.LeaseLock
	client   rest.Interface
	resource string
	object   struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
	}
}

func (l *annotatedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	if err := l.call(ctx, l.client.Get().Name(l.LeaseMeta.Name)); err != nil {
		return nil, nil, err
	}
	var record resourcelock.LeaderElectionRecord
	text := []byte(l.object.Metadata.Annotations[resourcelock.LeaderElectionRecordAnnotationKey])
	err := json.Unmarshal(text, &record)
	return &record, text, err
}

func (l *annotatedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	l.object.Metadata = l.LeaseMeta
	return l.write(ctx, l.client.Post(), record)
}

func (l *annotatedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, l.client.Put().Name(l.LeaseMeta.Name), record)
}

func (l *annotatedLock) write(ctx context.Context, request *rest.Request, record resourcelock.LeaderElectionRecord) error {
	metav1.SetMetaDataAnnotation(&l.object.Metadata, resourcelock.LeaderElectionRecordAnnotationKey, string(must(json.Marshal(record))))
	return l.call(ctx, request.SetHeader("Content-Type", "application/json").Body(must(json.Marshal(l.object))))
}

func (l *annotatedLock) call(ctx context.Context, request *rest.Request) error {
	body, err := request.Namespace(l.LeaseMeta.Namespace).Resource(l.resource).SetHeader("Accept", "application/json").Do(ctx).Raw()
	if err != nil {
		return err
	}
	return json.Unmarshal(body, &l.object)
}
