package frame

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka/internal/record"
)

// TooLarge is the failure of an emit that its topic would not take.
type TooLarge struct{ error }

// Emit buffers a record for an output.
func (f *Frame) Emit(d record.Draft) (err error) {
	output, declared := f.Targets.Outputs[d.Topic]
	if !declared && !f.Targets.Patterns { // with a pattern, the name may have come from the message
		return errors.Join(miswired("topic %q is not an output of the graph: declare it with Output or OutputPattern", d.Topic), d.Err)
	}
	if !declared && d.Err == nil {
		output.Partitioner = d.Partitioner
		output.Route, err = f.Targets.Resolve(f.Input.Context, d.Topic)
	}
	if err = errors.Join(d.Err, err); err != nil {
		return err
	}
	if output.Route == nil {
		return fmt.Errorf("topic %q is not an output of the graph, and matches no OutputPattern, or also an input's pattern", d.Topic)
	}
	d.Headers = f.headersFor(d.Headers)
	if output.IsInlet && d.Size() >= originBytes {
		f.noteOrigin(&d.Outgoing)
	}
	f.date(&d.Outgoing, output)
	spare := 0
	if f.Targets.Identifies(d.Topic) {
		spare = record.MaxIDBytes
	}
	if err := output.Route.Address(&d.Outgoing, output.Partitioner, spare); err != nil {
		return &TooLarge{err}
	}
	f.Emits = append(f.Emits, d.Outgoing)
	return nil
}

// date gives a message for the loop or an inbox the event time of its cause, and moves a
// timestamp that is not safe in its topic into a header.
func (f *Frame) date(o *record.Outgoing, to Output) {
	inner := o.Topic == f.Targets.Loop || to.IsInlet
	if inner && o.Timestamp.IsZero() && !f.Targets.LoopHasEventTime {
		o.Timestamp = record.Time(f.EventTime)
	}
	if to.Route.Times.Fit(o, f.Input.Now) && !inner {
		f.MovedTimestamp = true
	}
}

// noteOrigin has a large message for an inbox say which message of a source has caused it. The
// inbox is purged, so a dead letter that must be cut could point to nothing else.
func (f *Frame) noteOrigin(o *record.Outgoing) {
	origin := record.FindHeader(f.Record.Headers, record.OriginHeader)
	if isSource := f.Targets.Table == ""; isSource {
		origin = fmt.Appendf(nil, "topic %s partition %d offset %d", f.Input.Topic, f.Input.Partition, f.Record.Offset)
	}
	if origin != nil {
		o.Headers = append(slices.Clip(o.Headers), record.Header{Key: record.OriginHeader, Value: origin})
	}
}

// AddHopHeader puts one of the hopHeaders on the latest emit.
func (f *Frame) AddHopHeader(h record.Header) error {
	o := &f.Emits[len(f.Emits)-1]
	o.Headers = append(slices.Clip(o.Headers), h)
	if size, limit := o.Size(), f.Targets.Outputs[o.Topic].Route.MaxRecordBytes; size > limit {
		return &TooLarge{record.TooLarge(o.Topic, o.Key, size, limit)}
	}
	return nil
}

// hopHeaders speak only of the hop that a record came by.
var hopHeaders = []string{
	record.IDHeader, record.KeyIndexHeader, record.OnceHeader, record.RekeyedHeader, record.OriginHeader, record.TimestampHeader, record.StampHeader, record.UnchangedHeader,
	record.WatermarkHeader, record.ReadFromHeader, record.LaneHeader, record.PackHeader,
}

// headersFor adds the frame's headers in place of those with the same key. It
// drops the hopHeaders.
func (f *Frame) headersFor(own []record.Header) []record.Header {
	replaced := func(h record.Header) bool {
		return slices.Contains(hopHeaders, h.Key) ||
			slices.ContainsFunc(f.Headers, func(other record.Header) bool { return other.Key == h.Key })
	}
	if len(f.Headers) == 0 && !slices.ContainsFunc(own, replaced) {
		return own
	}
	return append(slices.DeleteFunc(slices.Clone(own), replaced), f.Headers...)
}

// Forward buffers the record as it came, for the topic that d is for.
func (f *Frame) Forward(d record.Draft) error {
	d.Key = f.Record.Key
	return f.forward(d)
}

// originBytes is the size from which a record in the loop or an inbox says where it came from.
const originBytes = 4 << 10

// Rekey buffers the record for the loop, under another key.
func (f *Frame) Rekey(key []byte) error {
	f.Headers = []record.Header{{Key: record.RekeyedHeader, Value: []byte(f.Input.Topic)}}
	if f.Record.Size() >= originBytes {
		f.Headers = append(f.Headers, record.Header{Key: record.OriginHeader, Value: fmt.Appendf(nil, "partition %d offset %d", f.Input.Partition, f.Record.Offset)})
	}
	return f.forward(record.Draft{Outgoing: record.Outgoing{Topic: f.Targets.Loop, Key: key}})
}

func (f *Frame) forward(d record.Draft) error {
	r := f.Record
	d.Value, d.Headers, d.Timestamp = r.Value, f.InheritedHeaders(d.Key, r.Value, false), r.Timestamp
	if r.Timestamp.IsZero() && r.Offset != record.NoOffset { // it has none, which a zero time would not say
		d.Timestamp = time.UnixMilli(r.TimestampMillis())
	}
	return f.Emit(d)
}
