package kube

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// This text contains a space and a quote, which no name can. So an RBAC refusal that quotes a Lease named after the
// policy is never taken for the policy's refusal.
const fencePhrase = "ValidatingAdmissionPolicy 'lease-handoff-fence'"

// A write that ends in errNoAnswer may have landed, or may yet land.
var errNoAnswer = errors.New("no answer from the API server")

type refusal struct {
	code    int
	message string
}

func (r *refusal) Error() string {
	return fmt.Sprintf("the API server answered %d: %s", r.code, r.message)
}

func parseRefusal(code int, body []byte) *refusal {
	var status struct {
		Message string `json:"message"`
	}
	if json.Unmarshal(body, &status) != nil {
		return &refusal{code, http.StatusText(code)}
	}
	return &refusal{code, status.Message}
}

func refusalIn(err error) refusal {
	if found, ok := errors.AsType[*refusal](err); ok {
		return *found
	}
	return refusal{}
}

// IsFenced reports whether the fence refused a write. Nothing else is proof that the pod can no longer write.
func IsFenced(err error) bool {
	found := refusalIn(err)
	return found.code == http.StatusForbidden && strings.Contains(found.message, fencePhrase)
}

// IsForbidden reports a 403 from anything but the fence, such as RBAC.
func IsForbidden(err error) bool {
	return refusalIn(err).code == http.StatusForbidden && !IsFenced(err)
}

// IsNotFound reports that the object, or its whole kind, does not exist.
func IsNotFound(err error) bool {
	return refusalIn(err).code == http.StatusNotFound
}

// IsConflict reports a stale resourceVersion. The server checks that before admission, so it says nothing of the fence.
func IsConflict(err error) bool {
	return refusalIn(err).code == http.StatusConflict
}

// IsTransient reports whether another try may end differently.
func IsTransient(err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	code := refusalIn(err).code
	return errors.Is(err, errNoAnswer) || IsConflict(err) ||
		code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
}

// MayHaveLanded reports whether a write with this result may be stored. Only a 4xx rules that out.
func MayHaveLanded(err error) bool {
	code := refusalIn(err).code
	return code < http.StatusBadRequest || code >= http.StatusInternalServerError
}
