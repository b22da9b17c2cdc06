package task

import (
	"slices"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// release sends a successful handler's emits and starts to wait for its jobs.
func (t *Task) release(from origin, f *frame.Frame) error {
	if err := t.config.Context.Err(); err != nil {
		return err
	}
	c, in := t.filling, from.input
	for i := range f.Emits {
		out := &f.Emits[i]
		identified := from.offset != record.NoOffset && f.Targets.Identifies(out.Topic)
		// The loop needs no ids in transactions, and those of firings are costly to remember.
		if f.Firing != nil && (out.Topic != f.Targets.Loop && f.Targets.IDs || out.Topic == f.Targets.Loop && t.config.Submit == nil) {
			out.Headers = append(slices.Clip(out.Headers), record.FiringHeader(record.FiringID(f.Key, *f.Firing), i))
		} else if identified {
			id := record.ID{Lineage: in.source.Lineage, Emit: record.Emit{Offset: from.offset, Index: int64(i)}, Floor: t.floor(in, from.offset)}
			out.Headers = append(slices.Clip(out.Headers), id.Header())
		}
		if t.config.Submit != nil {
			c.hold(out, from)
			continue
		}
		ack := &emitAck{checkpoint: c, from: from, topic: out.Topic}
		if identified {
			in.identified = append(in.identified, ack)
		}
		c.unacked.Add(1)
		if err := t.config.Writer.Write(t.config.Context, out, ack); err != nil {
			return writeFailure(from, ack.topic, err)
		}
	}
	for _, job := range f.Jobs {
		c.await(job, from, t.config.Now().Add(t.config.DeferTimeout))
	}
	return nil
}

// floor returns the lowest offset that may yet send something new: one with an
// unacknowledged emit, or one that an error policy has passed over and that
// could succeed in a replay. In transactions nothing overtakes, so none is tracked.
func (t *Task) floor(in *input, present int64) int64 {
	for len(in.identified) > 0 && in.identified[0].done.Load() {
		in.identified[0], in.identified = nil, in.identified[1:]
	}
	if len(in.identified) > 0 {
		present = in.identified[0].from.offset
	}
	if len(in.passedOver) > 0 {
		in.passedOver = in.uncommitted(t.config.Committed(slices.Index(t.inputs, in)))
	}
	if len(in.passedOver) > 0 {
		present = min(present, in.passedOver[0])
	}
	return present
}

func (in *input) uncommitted(committed int64) []int64 {
	first, _ := slices.BinarySearch(in.passedOver, committed)
	return in.passedOver[first:]
}
