package frame

import (
	"slices"

	"github.com/goka/goka/internal/lossless"
)

// KeepUnknownFields is that of package lossless. Its failure is no fault of the message, so no policy may pass it over.
func KeepUnknownFields(codec any, stored, updated []byte) ([]byte, error) {
	kept, err := lossless.KeepUnknownFields(codec, stored, updated)
	if err != nil {
		return nil, &Fatal{err}
	}
	return kept, nil
}

// UnknownFields names the collections in which a handler has read an entry with unknown fields.
// Only there must a new entry be held against the one that it replaces.
type UnknownFields []string

// Note is given each entry that the handler reads.
func (u *UnknownFields) Note(collection string, codec any, stored []byte) {
	if !u.In(collection) && lossless.HasUnknownFields(codec, stored) {
		*u = append(*u, collection)
	}
}

// In reports whether a collection has been noted.
func (u *UnknownFields) In(collection string) bool { return slices.Contains(*u, collection) }
