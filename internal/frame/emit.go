package frame

import (
	"errors"
	"fmt"
	"slices"

	"github.com/goka/goka/internal/record"
)

// Emit buffers a record for an output.
func (f *Frame) Emit(d record.Draft) (err error) {
	output, declared := f.Targets.Outputs[d.Topic]
	if !declared && !f.Targets.Patterns { // with a pattern, the name may have come from the message
		return errors.Join(miswired("topic %q is not an output of the graph: declare it with Output or OutputPattern", d.Topic), d.Err)
	}
	if !declared && d.Err == nil {
		output.Partitioner = d.Partitioner
		output.Route, err = f.Targets.Resolve(f.Source.Context, d.Topic)
	}
	if err = errors.Join(d.Err, err); err != nil {
		return err
	}
	if output.Route == nil {
		return fmt.Errorf("topic %q is not an output of the graph, and matches no OutputPattern", d.Topic)
	}
	d.Headers = f.headersFor(d.Headers)
	spare := 0
	if f.Targets.Identifies(d.Topic) {
		spare = record.MaxIDBytes
	}
	if err := output.Route.Address(&d.Outgoing, output.Partitioner, spare); err != nil {
		return err
	}
	f.Emits = append(f.Emits, d.Outgoing)
	return nil
}

// headersFor adds the frame's headers in place of those with the same key. It
// drops the library's own, which speak only of the hop that they came by.
func (f *Frame) headersFor(own []record.Header) []record.Header {
	replaced := func(h record.Header) bool {
		return h.Key == record.IDHeader || h.Key == record.RekeyedHeader || h.Key == record.StampHeader ||
			slices.ContainsFunc(f.Headers, func(other record.Header) bool { return other.Key == h.Key })
	}
	if len(f.Headers) == 0 && !slices.ContainsFunc(own, replaced) {
		return own
	}
	return append(slices.DeleteFunc(slices.Clone(own), replaced), f.Headers...)
}

// Forward buffers the record as it came, for the topic that d is for.
func (f *Frame) Forward(d record.Draft) error {
	d.Key, d.Value, d.Headers, d.Timestamp = f.Record.Key, f.Record.Value, f.Record.Headers, f.Record.Timestamp
	return f.Emit(d)
}
