package handoff

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"
)

const (
	markAnnotation = "lease-handoff.io/leaving"
	// The controller copies a mark here when it finds that the pod is not being deleted.
	declinedAnnotation = "lease-handoff.io/declined"
	// The webhook records here who wrote the lock, as WHO/ACQUIRE-TIME/HOLDER.
	stampAnnotation = "lease-handoff.io/holder"
	untilAnnotation = "lease-handoff.io/until"
	watchedLabel    = "lease-handoff.io/watched"
	offeredLabel    = "lease-handoff.io/offered"
)

// The API wants exactly six fractional digits.
const microTime = "2006-01-02T15:04:05.000000Z"

// How far a standby's clock may lag and still see a released Lease as expired.
const clockSkew = time.Hour

type object = map[string]any

// A lease is a Lease as it was read.
type lease struct {
	// raw is what an update sends back. A typed copy would lose unknown fields. Any change to renewTime would
	// make the shim its manager, and the controller tells the app's library by that manager.
	raw             object
	resourceVersion string
	holder          string
	mark            string
	declined        string
	watched         bool
	stamp           string
	// offerLabel may be left over. Only offeredBy says whether there is an offer.
	offerLabel string
	// acquired is text, because the stamp holds it as the API renders it.
	acquired string
	renewed  time.Time
	duration time.Duration
}

func parseLease(data []byte) (*lease, error) {
	var known struct {
		Metadata struct {
			ResourceVersion string            `json:"resourceVersion"`
			Labels          map[string]string `json:"labels"`
			Annotations     map[string]string `json:"annotations"`
		} `json:"metadata"`
		Spec struct {
			HolderIdentity       string    `json:"holderIdentity"`
			AcquireTime          string    `json:"acquireTime"`
			RenewTime            time.Time `json:"renewTime"`
			LeaseDurationSeconds int32     `json:"leaseDurationSeconds"`
		} `json:"spec"`
	}
	var raw object
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := errors.Join(json.Unmarshal(data, &known), decoder.Decode(&raw)); err != nil {
		return nil, fmt.Errorf("unreadable Lease: %w", err)
	}
	if known.Metadata.ResourceVersion == "" {
		return nil, errors.New("a Lease without a resourceVersion cannot be written safely")
	}
	return &lease{
		raw:             raw,
		resourceVersion: known.Metadata.ResourceVersion,
		holder:          known.Spec.HolderIdentity,
		mark:            known.Metadata.Annotations[markAnnotation],
		declined:        known.Metadata.Annotations[declinedAnnotation],
		watched:         known.Metadata.Labels[watchedLabel] == "true",
		stamp:           known.Metadata.Annotations[stampAnnotation],
		offerLabel:      known.Metadata.Labels[offeredLabel],
		acquired:        known.Spec.AcquireTime,
		renewed:         known.Spec.RenewTime,
		duration:        time.Duration(known.Spec.LeaseDurationSeconds) * time.Second,
	}, nil
}

// offeredBy reports whether the pod offers the Lease. Every release sets the duration to 1 s, and so ends an offer.
func (l *lease) offeredBy(podUID string) bool {
	return l.offerLabel == podUID && l.holder == "" && l.duration > time.Second
}

// stampedForAnother reports whether the Lease has a current stamp that is not the pod's. A stale stamp is ignored.
func (l *lease) stampedForAnother(podUID string) bool {
	who, current := strings.CutSuffix(l.stamp, "/"+l.acquired+"/"+l.holder)
	return l.watched && current && who != podUID
}

// The functions below build the shim's writes as merge patches. Each starts from unchanged, which has the
// resourceVersion.

func (l *lease) unchanged() object {
	return object{"metadata": object{"resourceVersion": l.resourceVersion}}
}

func (l *lease) marked(m mark) object {
	return l.annotated(object{markAnnotation: m.String()})
}

func (l *lease) unmarked() object {
	return l.annotated(object{markAnnotation: nil, declinedAnnotation: nil})
}

func (l *lease) annotated(annotations object) object {
	patch := l.unchanged()
	patch["metadata"].(object)["annotations"] = annotations
	return patch
}

// released frees the Lease for libraries that look at the holder, and for those that look only at the times.
func (l *lease) released(removeHolder bool, now time.Time) object {
	renewed := l.renewed
	if renewed.IsZero() || renewed.After(now) {
		renewed = now
	}
	spec := object{
		"holderIdentity":       "",
		"leaseDurationSeconds": 1,
		"renewTime":            renewed.Add(-l.duration - clockSkew).UTC().Format(microTime),
	}
	if removeHolder {
		spec["holderIdentity"] = nil
	}
	patch := l.unmarked()
	if l.offerLabel != "" {
		patch = l.annotated(object{markAnnotation: nil, declinedAnnotation: nil, untilAnnotation: nil})
		patch["metadata"].(object)["labels"] = object{offeredLabel: nil}
	}
	patch["spec"] = spec
	return patch
}

// merge applies a merge patch (RFC 7386) to a copy of target.
func merge(target, patch object) object {
	result := object{}
	maps.Copy(result, target)
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(result, key)
		case object:
			inner, _ := result[key].(object)
			result[key] = merge(inner, value)
		default:
			result[key] = value
		}
	}
	return result
}
