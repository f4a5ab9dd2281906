package handoff

import "strings"

const (
	watchedLabel = "lease-handoff.io/watched"
	// The webhook records here who wrote the lock, as WHO/ACQUIRE-TIME/HOLDER.
	stampAnnotation = "lease-handoff.io/holder"
)

// stampedHolder returns the holder string in the pod's current stamp, or "".
func (l *lease) stampedHolder(podUID string) string {
	holder, found := strings.CutPrefix(l.stamp, podUID+"/"+l.acquired+"/")
	if !found || !l.watched || l.acquired == "" {
		return ""
	}
	return holder
}

// stampedForAnother reports whether the Lease has a current stamp that is not the pod's. A stale stamp is ignored.
func (l *lease) stampedForAnother(podUID string) bool {
	who, current := strings.CutSuffix(l.stamp, "/"+l.acquired+"/"+l.holder)
	return l.watched && current && who != podUID
}
