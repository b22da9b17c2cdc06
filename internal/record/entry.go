package record

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// An Entry is one of a key's collections' entries, as it is logged and stored.
type Entry struct {
	Slot  string // its place among all entries of the key
	Value []byte // nil removes it
}

// EntryBytes is about the memory that an entry takes on its way to the store, beside its bytes.
const EntryBytes = 128

// A KeyEntries is entries of one key.
type KeyEntries struct {
	Key     string
	Entries []Entry
}

const entryPrefix = "goka-entry-"

// EntryKey returns the key of an entry's changelog record.
func EntryKey(key, slot string) []byte {
	b := make([]byte, 0, len(entryPrefix)+binary.MaxVarintLen32+len(key)+len(slot))
	return AppendEntryPlace(append(b, entryPrefix...), key, slot)
}

// AppendEntryPlace puts the length first, so that no key's entries lie among another's.
func AppendEntryPlace(b []byte, key, slot string) []byte {
	return append(AppendField(b, key), slot...)
}

// ParseEntryKey is the reverse of EntryKey.
func ParseEntryKey(recordKey []byte) (key, slot string, err error) {
	place, prefixed := bytes.CutPrefix(recordKey, []byte(entryPrefix))
	r := NewReader(place)
	key = string(r.Field())
	if rest, ok := r.Rest(); ok && prefixed {
		return key, string(rest), nil
	}
	return "", "", errors.New("the key of a collection's entry is malformed")
}

// IsEntry reports whether a changelog record holds an entry, and not a key's value.
func IsEntry(r *Record) bool {
	if !bytes.HasPrefix(r.Key, []byte(entryPrefix)) {
		return false
	}
	stamp, _ := ParseStamp(FindStamp(r.Headers))
	return stamp.Entry
}

// An Interval is the strings from From up to, but without, To.
type Interval struct{ From, To string }

// After returns the lowest string above the given one.
func After(s string) string { return s + "\x00" }

// Empty reports whether it holds nothing.
func (i Interval) Empty() bool { return i.From >= i.To }

// Contains reports whether it holds s.
func (i Interval) Contains(s string) bool { return i.From <= s && s < i.To }

// Below returns the part that is below s.
func (i Interval) Below(s string) Interval { return Interval{i.From, min(i.To, s)} }

// Past returns the part that comes after s, going forward or backward.
func (i Interval) Past(s string, backward bool) Interval {
	if backward {
		return i.Below(s)
	}
	return Interval{max(i.From, After(s)), i.To}
}
