package frame

import "github.com/goka/goka/internal/lossless"

// KeepUnknownFields is that of package lossless. Its failure is no fault of the message, so no policy may pass it over.
func KeepUnknownFields(codec any, stored, updated []byte) ([]byte, error) {
	kept, err := lossless.KeepUnknownFields(codec, stored, updated)
	if err != nil {
		return nil, &Fatal{err}
	}
	return kept, nil
}

// UnknownFields has the entries with unknown fields that a handler has read.
// An entry that it puts in the place of one of them is a change of it, and no replacement.
type UnknownFields map[entryName]bool

type entryName struct{ collection, key string }

// maxNotedEntries is where UnknownFields stops growing. From then on every entry counts as read, so that no field is lost.
const maxNotedEntries = 10_000

// Note is given each entry that the handler reads.
func (u *UnknownFields) Note(collection, key string, codec any, stored []byte) {
	if u.In(collection, key) || !lossless.HasUnknownFields(codec, stored) {
		return
	}
	if *u == nil {
		*u = UnknownFields{}
	}
	(*u)[entryName{collection, key}] = true
}

// In reports whether an entry has been noted.
func (u *UnknownFields) In(collection, key string) bool {
	return len(*u) >= maxNotedEntries || (*u)[entryName{collection, key}]
}
