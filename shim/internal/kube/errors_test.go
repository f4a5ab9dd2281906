package kube

import "testing"

func FuzzParseRefusal(f *testing.F) {
	for _, body := range []string{
		`{"message":"` + fencePhrase + `"}`, `{"message":1}`, fencePhrase, `null`, ``,
	} {
		for _, code := range []int{403, 409, 422, 504} {
			f.Add(code, body)
		}
	}
	f.Fuzz(func(t *testing.T, code int, body string) {
		err := parseRefusal(code, []byte(body))
		proof := IsFenced(err)
		if proof && (code != 403 || IsForbidden(err) || IsTransient(err) || MayHaveLanded(err)) {
			t.Errorf("%v counts as proof", err)
		}
		if code == 403 && !proof && !IsForbidden(err) {
			t.Errorf("%v counts as no refusal", err)
		}
	})
}
