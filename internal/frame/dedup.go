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

// sightings are the ids that a message will be remembered by, if it succeeds.
type sightings struct {
	ids     []record.ID
	idsFor  time.Duration
	digests []sightedDigest
}

type sightedDigest struct {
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
	id.Lineage ^= uint64(record.IDOf(f.Source.Topic)) // a floor speaks of the order within one topic only
	withIndex := func(index int64) record.ID {
		other := id
		other.Index = index
		return other
	}
	emit := record.EmitIndexOf(id.Index, f.Record.Headers)
	if emit.Among(func(index int64) bool { return f.Seen.HasID(withIndex(index)) }) {
		return true, nil
	}
	f.sighted.idsFor = window
	if !f.Seen.HasID(id) {
		f.sighted.ids = append(f.sighted.ids, id)
	}
	if keyed, ok := emit.Keyed(); ok {
		f.sighted.ids = append(f.sighted.ids, withIndex(keyed))
	}
	return false, nil
}

// repeatsFiring remembers each emit by itself, since firings have no order.
func (f *Frame) repeatsFiring(firing string, emit record.EmitIndex, window time.Duration) bool {
	now := f.Source.Now().UnixMilli()
	digest := func(index int64) record.Digest { return digestOf(f.Source.Topic, fmt.Sprint(firing, "-", index)) }
	if emit.Among(func(index int64) bool { return f.Seen.HasDigest(digest(index), now) }) {
		return true
	}
	if keyed, ok := emit.Keyed(); ok {
		f.sighted.digests = append(f.sighted.digests, sightedDigest{digest(keyed), window})
		window = min(window, deployWindow)
	}
	f.sighted.digests = append(f.sighted.digests, sightedDigest{digest(emit.InMessage), window})
	return false
}

// Repeats reports whether an id of the application's choice has been seen on an input.
func (f *Frame) Repeats(input, id string, window time.Duration) (bool, error) {
	if f.Record.Key == nil {
		return true, ErrNullKey
	}
	digest := digestOf(input, id)
	if f.Seen.HasDigest(digest, f.Source.Now().UnixMilli()) {
		return true, nil
	}
	f.sighted.digests = append(f.sighted.digests, sightedDigest{digest, window})
	return false, nil
}

func digestOf(input, id string) record.Digest {
	sum := sha256.Sum256([]byte(input + " " + id))
	return record.Digest(sum[:len(record.Digest{})])
}

// Sighted reports whether the message has ids to be remembered by.
func (f *Frame) Sighted() bool { return len(f.sighted.ids)+len(f.sighted.digests) > 0 }

// Remember adds them to f.Seen, which Discard does not restore. So it comes last,
// when nothing can fail any more.
func (f *Frame) Remember() {
	if f.Seen == nil {
		f.Seen = new(record.Seen)
	}
	now := f.Source.Now()
	for _, id := range f.sighted.ids {
		f.Seen.AddID(id, now.Add(f.sighted.idsFor).UnixMilli())
	}
	for _, d := range f.sighted.digests {
		f.Seen.AddDigest(d.Digest, now.Add(d.window).UnixMilli())
	}
}
