package record

import (
	"slices"
	"strconv"
	"time"
)

// TimestampHeader holds a timestamp that its record could not carry, in Unix milliseconds.
const TimestampHeader = "goka-timestamp"

// noTimestamp is how Kafka writes that a record has none.
const noTimestamp = -1

// TimestampMillis returns a fetched record's timestamp as Kafka has it.
func (r *Record) TimestampMillis() int64 {
	if r.Timestamp.IsZero() {
		return noTimestamp
	}
	return r.Timestamp.UnixMilli()
}

// TimeLimits say which timestamps are safe in a topic. The brokers might refuse a record with
// any other, delete it early, or replace its time. The zero value has no limits.
type TimeLimits struct {
	MaxAgeMillis, MaxLeadMillis int64 // zero for no limit
	Replaced                    bool  // the brokers date each record themselves
}

func (l TimeLimits) allow(ms int64, now func() time.Time) bool {
	// librdkafka takes 0 for the present, and 2261 is the last year whose times fit in nanoseconds.
	const year2262 = 9_214_646_400_000
	switch {
	case ms == noTimestamp && !l.Replaced:
		return true
	case ms <= 0 || ms >= year2262 || l.Replaced:
		return false
	case l == TimeLimits{}:
		return true
	}
	age := now().UnixMilli() - ms
	return (l.MaxAgeMillis == 0 || age <= l.MaxAgeMillis) && (l.MaxLeadMillis == 0 || -age <= l.MaxLeadMillis)
}

// Fit moves a timestamp that is not safe into a header, so that o is written with the time of sending.
func (l TimeLimits) Fit(o *Outgoing, now func() time.Time) (moved bool) {
	if o.Timestamp.IsZero() || l.allow(o.Timestamp.UnixMilli(), now) {
		return false
	}
	header := Header{TimestampHeader, strconv.AppendInt(nil, o.Timestamp.UnixMilli(), 10)}
	o.Headers, o.Timestamp = append(slices.Clip(o.Headers), header), time.Time{}
	return true
}

// RestoreTimestamp undoes [TimeLimits.Fit]. It passes over a header that is no number.
func (r *Record) RestoreTimestamp() {
	moved := FindHeader(r.Headers, TimestampHeader)
	if moved == nil {
		return
	}
	ms, err := strconv.ParseInt(string(moved), 10, 64)
	if err != nil {
		return
	}
	r.sent, r.Timestamp = Millis(r.Timestamp), time.UnixMilli(ms)
	if ms == noTimestamp {
		r.Timestamp = time.Time{}
	}
	r.Headers = slices.DeleteFunc(slices.Clone(r.Headers), func(h Header) bool { return h.Key == TimestampHeader })
}

// NotAfter returns the latest time at which the record's event can have happened, or zero if it does not say.
// A restored timestamp has passed no broker's check, so the time of sending bounds it.
func (r *Record) NotAfter() int64 {
	if r.sent != 0 {
		return min(r.sent, Millis(r.Timestamp))
	}
	return Millis(r.Timestamp)
}
