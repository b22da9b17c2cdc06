package record

import (
	"hash/maphash"
	"strconv"
	"time"
)

// UnchangedHeader is on a changelog record whose value is that of its key's record before.
const UnchangedHeader = "goka-unchanged"

// Unchanged returns that header. The record before stays in the log until this one is as old as lag.
func Unchanged(lag time.Duration) Header {
	return Header{UnchangedHeader, strconv.AppendInt(nil, lag.Milliseconds(), 10)}
}

// TooYoungToCompact reports whether, at the given time, a record cannot have made compaction
// drop its key's earlier ones. A tenth of the lag is left for clocks that differ.
func TooYoungToCompact(r *Record, lag time.Duration, now time.Time) bool {
	return lag > 0 && Millis(r.Timestamp) > 0 && now.Sub(r.Timestamp) < lag/10*9
}

// A RepeatFilter hides the records of a table that bring its reader no new value. Such a record
// may be all that compaction has left of its key. So it is hidden only if the reader
// is known to have had the value: from memory, or since the record before it was still there.
type RepeatFilter struct {
	table TableInput
	seed  maphash.Seed

	values   map[uint64]uint64 // hashes, of keys and of the last value that was passed on
	complete bool              // the reader has had no value that is not in values

	next, backlogEnd int64
	sawHole          bool
}

// RememberedKeyBytes is about the memory that a RepeatFilter takes for a key.
const RememberedKeyBytes = 40

// NewRepeatFilter is for a reader that goes on with the given offsets, and has had nothing before if it is new.
func NewRepeatFilter(table TableInput, next, end int64, isNew bool) *RepeatFilter {
	return &RepeatFilter{table: table, seed: maphash.MakeSeed(), values: map[uint64]uint64{}, complete: isNew, next: next, backlogEnd: end}
}

// Hide turns the repeats in a batch that has just been fetched into claims, of which only the epoch counts.
// It remembers up to maxKeys keys.
func (f *RepeatFilter) Hide(batch Batch, now time.Time, maxKeys int) {
	for i := range batch.Records {
		r := &batch.Records[i]
		f.sawHole, f.next = f.sawHole || r.Offset > f.next, r.Offset+1
		if admitted, _ := f.table.Admit(r); !admitted { // whoever handles it reports the error
			continue
		}
		if shown := AsInput(r); shown != nil && f.repeats(r, shown.Value, now, maxKeys) {
			r.Value, r.Headers = nil, Stamp{Epoch: f.table.Epoch, Claim: true}.Headers()
		}
	}
}

func (f *RepeatFilter) repeats(r *Record, value []byte, now time.Time, maxKeys int) bool {
	var is uint64 // zero for no value
	if value != nil {
		is = maphash.Bytes(f.seed, value) | 1
	}
	key := maphash.Bytes(f.seed, r.Key)
	was, known := f.values[key]
	if !known && len(f.values) >= maxKeys {
		f.values, f.complete = map[uint64]uint64{}, false
	}
	f.values[key] = is

	lag := FindHeader(r.Headers, UnchangedHeader)
	switch {
	case lag == nil || FindStamp(r.Headers) == nil:
		return false
	case known || f.complete:
		return was == is
	case f.sawHole && r.Offset < f.backlogEnd: // the lag may have been lowered while the reader was away
		return false
	}
	lagMillis, err := strconv.ParseUint(string(lag), 10, 43) // as many bits as a Duration holds
	return err == nil && TooYoungToCompact(r, time.Duration(lagMillis)*time.Millisecond, now)
}
