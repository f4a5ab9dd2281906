package handoff

import (
	"errors"
	"time"
)

const (
	offeredLabel        = "lease-handoff.io/offered"
	untilAnnotation     = "lease-handoff.io/until"
	signedOffAnnotation = "lease-handoff.io/signed-off"
	probeAnnotation     = "lease-handoff.io/gate-probe"
)

// The gate opens by a candidate's clock. This is how far that may be ahead of the leader's.
const gateMargin = 30 * time.Second

// offeredBy reports whether the pod offers the Lease. Every release sets the duration to 1 s, and so ends an offer.
func (l *lease) offeredBy(podUID string) bool {
	return l.offerLabel == podUID && l.holder == "" && l.duration > time.Second
}

// checkOffer says why the pod may not offer the Lease, or go on with its offer. The stamp is all that tells the webhook
// and the gate whose lock a blank one is.
func (l *lease) checkOffer(podUID, holder string) error {
	switch {
	case l.holder != holder && !l.offeredBy(podUID):
		return errLost
	case l.stampedHolder(podUID) != holder:
		return errors.New("the Lease has no current stamp of this pod")
	case l.renewed.IsZero() || l.duration <= time.Second:
		return errors.New("with its times, the Lease would look released")
	default:
		return nil
	}
}

// The writes of an offer follow. None touches the times or the duration, so the lock expires when it always would have.

// gateProbe is for a dry run. The label brings it before the gate, which refuses any write with the annotation.
func (l *lease) gateProbe(podUID string) object {
	return withOfferLabel(podUID, l.annotated(object{probeAnnotation: "true"}))
}

func (l *lease) offered(podUID string) object {
	patch := withOfferLabel(podUID, l.annotated(object{
		untilAnnotation:     l.renewed.Add(l.duration + gateMargin).UTC().Format(microTime),
		markAnnotation:      nil,
		declinedAnnotation:  nil,
		signedOffAnnotation: nil,
	}))
	patch["spec"] = object{"holderIdentity": ""}
	return patch
}

// restored ends an offer. The holder must come back in the same write: a blank Lease without the label is free for anyone.
func (l *lease) restored(holder string) object {
	patch := l.unlabelled()
	patch["spec"] = object{"holderIdentity": holder}
	return patch
}

func (l *lease) unlabelled() object {
	return withOfferLabel(nil, l.annotated(object{untilAnnotation: nil, markAnnotation: nil, declinedAnnotation: nil}))
}

func withOfferLabel(value any, patch object) object {
	patch["metadata"].(object)["labels"] = object{offeredLabel: value}
	return patch
}
