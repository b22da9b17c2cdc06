package frame

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/record"
)

// newIDs are the ids that a message will be remembered by, if it succeeds.
type newIDs struct {
	ids     []record.ID
	idsFor  time.Duration
	digests []newDigest
	moved   int // how many of the metadata's digests are now in the collection too
}

type newDigest struct {
	record.Digest
	window time.Duration
}

// RepeatsID reports whether the record's id has been seen on an input. One without an id never has.
func (f *Frame) RepeatsID(input string, window time.Duration) (bool, error) {
	value := record.FindHeader(f.Record.Headers, record.IDHeader)
	if value == nil {
		return false, nil
	}
	if f.Record.Key == nil {
		return true, ErrNullKey
	}
	if firing, index, ok := record.ParseFiringID(value); ok {
		return f.repeatsFiring(input, firing, record.EmitIndexOf(index, f.Record.Headers), window)
	}
	id, err := record.ParseID(value)
	if err != nil {
		return true, err
	}
	id.Lineage ^= uint64(record.IDOf(input)) // a floor speaks of the order within one topic only
	withIndex := func(index int64) record.ID {
		other := id
		other.Index = index
		return other
	}
	emit := record.EmitIndexOf(id.Index, f.Record.Headers)
	if emit.Among(func(index int64) bool { return f.Seen.HasID(withIndex(index)) }) {
		return true, nil
	}
	f.newIDs.ids, f.newIDs.idsFor = append(f.newIDs.ids, withIndex(emit.Remembered())), window
	return false, nil
}

// repeatsFiring remembers each emit by itself, since firings have no order.
func (f *Frame) repeatsFiring(input, firing string, emit record.EmitIndex, window time.Duration) (bool, error) {
	digest := func(index int64) record.Digest { return digestOf(input, fmt.Sprint(firing, "-", index)) }
	if emit.Among(func(index int64) bool { return f.hasDigest(digest(index)) }) {
		return true, nil
	}
	if record.FindHeader(f.Record.Headers, record.OnceHeader) != nil {
		return false, nil
	}
	return false, f.addDigest(digest(emit.Remembered()), window)
}

// Repeats reports whether an id of the application's choice has been seen on an input.
func (f *Frame) Repeats(input, id string, window time.Duration) (bool, error) {
	if f.Record.Key == nil {
		return true, ErrNullKey
	}
	digest := digestOf(input, id)
	if f.hasDigest(digest) {
		return true, nil
	}
	return false, f.addDigest(digest, window)
}

// A key's first digests are in its metadata, which every message parses. Once there are more, they move to a collection.
const maxDigestsInMetadata = 64

var moreDigests = collections.Declaration{Name: collections.SeenIDs, Type: collections.StringMap}

func (f *Frame) hasDigest(d record.Digest) bool {
	now := f.Input.Now().UnixMilli()
	more, _ := f.Collections.Open(moreDigests, now) // nobody else can have made it
	return f.Seen.HasDigest(d, now) || more.Get(string(d[:])) != nil
}

func (f *Frame) addDigest(d record.Digest, window time.Duration) error {
	more, _ := f.Collections.Open(moreDigests, 0)
	if more.Empty() && f.Seen.Digests() < maxDigestsInMetadata {
		f.newIDs.digests = append(f.newIDs.digests, newDigest{d, window})
		return nil
	}
	more, err := f.Collection(moreDigests)
	if err != nil {
		return err
	}
	for ; f.newIDs.moved < min(f.Seen.Digests(), maxDigestsInMetadata); f.newIDs.moved++ {
		older, expires := f.Seen.DigestAt(f.newIDs.moved)
		more.Put(string(older[:]), nil, expires)
	}
	more.Put(string(d[:]), nil, f.Input.Now().Add(window).UnixMilli())
	return f.CollectionsChanged()
}

func digestOf(input, id string) record.Digest {
	sum := sha256.Sum256([]byte(input + " " + id))
	return record.Digest(sum[:len(record.Digest{})])
}

// HasNewIDs reports whether the message has ids to be remembered by.
func (f *Frame) HasNewIDs() bool { return len(f.newIDs.ids)+len(f.newIDs.digests)+f.newIDs.moved > 0 }

// Remember adds them to f.Seen, which Discard does not restore. So it comes last,
// when nothing can fail any more.
func (f *Frame) Remember() {
	if f.Seen == nil {
		f.Seen = new(record.Seen)
	}
	f.Seen.DropDigests(f.newIDs.moved)
	now := f.Input.Now()
	for _, id := range f.newIDs.ids {
		f.Seen.AddID(id, now.Add(f.newIDs.idsFor).UnixMilli())
	}
	for _, d := range f.newIDs.digests {
		f.Seen.AddDigest(d.Digest, now.Add(d.window).UnixMilli())
	}
}
