package frame

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/goka/goka/internal/record"
)

// deployWindow is how long a firing's emit is also remembered as format 1 knows it.
// That matters only during a rolling deploy, and takes as much room again.
const deployWindow = time.Hour

// newIDs are the ids that a message will be remembered by, if it succeeds.
type newIDs struct {
	ids     []record.ID
	idsFor  time.Duration
	digests []newDigest
}

type newDigest struct {
	record.Digest
	window time.Duration
}

// RepeatsID reports whether the record's id has been seen. One without an id never has.
func (f *Frame) RepeatsID(window time.Duration) (bool, error) {
	value := record.FindHeader(f.Record.Headers, record.IDHeader)
	if value == nil {
		return false, nil
	}
	if f.Record.Key == nil {
		return true, ErrNullKey
	}
	if firing, index, ok := record.ParseFiringID(value); ok {
		return f.repeatsFiring(firing, record.EmitIndexOf(index, f.Record.Headers), window), nil
	}
	id, err := record.ParseID(value)
	if err != nil {
		return true, err
	}
	id.Lineage ^= uint64(record.IDOf(f.Input.Topic)) // a floor speaks of the order within one topic only
	withIndex := func(index int64) record.ID {
		other := id
		other.Index = index
		return other
	}
	emit := record.EmitIndexOf(id.Index, f.Record.Headers)
	if emit.Among(func(index int64) bool { return f.Seen.HasID(withIndex(index)) }) {
		return true, nil
	}
	f.newIDs.idsFor = window
	if !f.Seen.HasID(id) {
		f.newIDs.ids = append(f.newIDs.ids, id)
	}
	if keyed, ok := emit.Keyed(); ok {
		f.newIDs.ids = append(f.newIDs.ids, withIndex(keyed))
	}
	return false, nil
}

// repeatsFiring remembers each emit by itself, since firings have no order.
func (f *Frame) repeatsFiring(firing string, emit record.EmitIndex, window time.Duration) bool {
	now := f.Input.Now().UnixMilli()
	digest := func(index int64) record.Digest { return digestOf(f.Input.Topic, fmt.Sprint(firing, "-", index)) }
	if emit.Among(func(index int64) bool { return f.Seen.HasDigest(digest(index), now) }) {
		return true
	}
	if keyed, ok := emit.Keyed(); ok {
		f.newIDs.digests = append(f.newIDs.digests, newDigest{digest(keyed), window})
		window = min(window, deployWindow)
	}
	f.newIDs.digests = append(f.newIDs.digests, newDigest{digest(emit.InMessage), window})
	return false
}

// Repeats reports whether an id of the application's choice has been seen on an input.
func (f *Frame) Repeats(input, id string, window time.Duration) (bool, error) {
	if f.Record.Key == nil {
		return true, ErrNullKey
	}
	digest := digestOf(input, id)
	if f.Seen.HasDigest(digest, f.Input.Now().UnixMilli()) {
		return true, nil
	}
	f.newIDs.digests = append(f.newIDs.digests, newDigest{digest, window})
	return false, nil
}

func digestOf(input, id string) record.Digest {
	sum := sha256.Sum256([]byte(input + " " + id))
	return record.Digest(sum[:len(record.Digest{})])
}

// HasNewIDs reports whether the message has ids to be remembered by.
func (f *Frame) HasNewIDs() bool { return len(f.newIDs.ids)+len(f.newIDs.digests) > 0 }

// Remember adds them to f.Seen, which Discard does not restore. So it comes last,
// when nothing can fail any more.
func (f *Frame) Remember() {
	if f.Seen == nil {
		f.Seen = new(record.Seen)
	}
	now := f.Input.Now()
	for _, id := range f.newIDs.ids {
		f.Seen.AddID(id, now.Add(f.newIDs.idsFor).UnixMilli())
	}
	for _, d := range f.newIDs.digests {
		f.Seen.AddDigest(d.Digest, now.Add(d.window).UnixMilli())
	}
}
