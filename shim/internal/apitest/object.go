package apitest

import (
	"bytes"
	"encoding/json"
)

// An Object is decoded JSON.
type Object = map[string]any

// Text returns the string or the number at path, or "".
func Text(object Object, path ...string) string {
	var value any = object
	for _, key := range path {
		parent, _ := value.(Object)
		value = parent[key]
	}
	if number, ok := value.(json.Number); ok {
		return number.String()
	}
	text, _ := value.(string)
	return text
}

// MarkOf returns a Lease's mark, or "".
func MarkOf(lease Object) string {
	return annotation(lease, Mark)
}

// HolderOf returns a Lease's holder, or "".
func HolderOf(lease Object) string {
	return Text(lease, "spec", "holderIdentity")
}

func annotation(lease Object, key string) string {
	return Text(lease, "metadata", "annotations", key)
}

func offerLabel(lease Object) string {
	return Text(lease, "metadata", "labels", Offered)
}

func decode(data []byte) (object Object, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&object)
	return object, err
}

// patched is a merge patch. It shares no code with the shim's, which it is there to check.
func patched(object, patch Object) Object {
	data, _ := json.Marshal(object)
	result, _ := decode(data)
	if result == nil {
		result = Object{}
	}
	for key, value := range patch {
		result[key] = value
		if inner, ok := value.(Object); ok {
			before, _ := object[key].(Object)
			result[key] = patched(before, inner)
		} else if value == nil {
			delete(result, key)
		}
	}
	return result
}
