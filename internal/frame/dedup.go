package frame

import (
	"crypto/sha256"
	"time"

	"github.com/goka/goka/internal/record"
)

// sightings are the ids that a message will be remembered by, if it succeeds.
type sightings struct {
	id      record.ID
	idFor   time.Duration // zero if there is none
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
	if record.IsFiringID(value) { // firings have no order, so each is remembered by itself
		return f.Repeats(f.Source.Topic, string(value), window)
	}
	id, err := record.ParseID(value)
	id.Lineage ^= uint64(record.IDOf(f.Source.Topic)) // a floor speaks of the order within one topic only
	if f.Record.Key == nil {
		err = ErrNullKey
	}
	if err != nil || f.Seen.HasID(id) {
		return true, err
	}
	f.sighted.id, f.sighted.idFor = id, window
	return false, nil
}

// Repeats reports whether an id of the application's choice has been seen on an input.
func (f *Frame) Repeats(input, id string, window time.Duration) (bool, error) {
	if f.Record.Key == nil {
		return true, ErrNullKey
	}
	sum := sha256.Sum256([]byte(input + " " + id))
	digest := record.Digest(sum[:len(record.Digest{})])
	if f.Seen.HasDigest(digest, f.Source.Now().UnixMilli()) {
		return true, nil
	}
	f.sighted.digests = append(f.sighted.digests, sightedDigest{digest, window})
	return false, nil
}

// Sighted reports whether the message has ids to be remembered by.
func (f *Frame) Sighted() bool { return f.sighted.idFor > 0 || len(f.sighted.digests) > 0 }

// Remember adds them to f.Seen, which Discard does not restore. So it comes last,
// when nothing can fail any more.
func (f *Frame) Remember() {
	if f.Seen == nil {
		f.Seen = new(record.Seen)
	}
	now := f.Source.Now()
	if s := &f.sighted; s.idFor > 0 {
		f.Seen.AddID(s.id, now.Add(s.idFor).UnixMilli())
	}
	for _, d := range f.sighted.digests {
		f.Seen.AddDigest(d.Digest, now.Add(d.window).UnixMilli())
	}
}
