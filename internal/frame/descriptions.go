package frame

import (
	"slices"
	"strings"

	"github.com/goka/goka/internal/record"
)

// These headers tell a consumer how to decode a record. They are those of Confluent's serializers, Spring's and Apicurio's.
func describesKey(h record.Header) bool {
	switch h.Key {
	case "__key_schema_id", "__Key_TypeId__", "__Key_ContentTypeId__", "__Key_KeyTypeId__":
		return true
	}
	return strings.HasPrefix(h.Key, "apicurio.key.")
}

func describesValue(h record.Header) bool {
	switch h.Key {
	case "__value_schema_id", "__TypeId__", "__ContentTypeId__", "__KeyTypeId__": // the last is for a value that is a map
		return true
	}
	return strings.HasPrefix(h.Key, "apicurio.value.")
}

// InheritedHeaders returns the record's headers for another record that it causes, without those that describe
// a key or a value that has changed. A value that was only reencoded, by the codec that had decoded it, has not.
func (f *Frame) InheritedHeaders(key, value []byte, reencoded bool) []record.Header {
	r := f.Record
	outdated := func(h record.Header) bool {
		return describesKey(h) && !record.SameBytes(key, r.Key) || describesValue(h) && !reencoded && !record.SameBytes(value, r.Value)
	}
	if !slices.ContainsFunc(r.Headers, outdated) {
		return r.Headers
	}
	return slices.DeleteFunc(slices.Clone(r.Headers), outdated)
}
