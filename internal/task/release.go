package task

import (
	"github.com/goka/goka/internal/frame"
)

// release sends a successful handler's emits and starts to wait for its jobs.
func (t *Task) release(from origin, f *frame.Frame) error {
	if err := t.config.Context.Err(); err != nil {
		return err
	}
	if f.MovedTimestamp && !t.warnedOfTimestamps {
		t.warnedOfTimestamps = true
		t.config.Logger.Warn("librdkafka cannot write a timestamp that is not between 1970 and 2262, "+
			"so such records are forwarded with the present time, and their own in the header goka-timestamp",
			"topic", from.input.Name, "offset", from.offset, "timestamp", f.Record.TimestampMillis())
	}
	t.identify(from, f)
	c := t.filling
	for i := range f.Emits {
		out := &f.Emits[i]
		if t.config.Submit != nil {
			c.hold(out, from)
			continue
		}
		ack := &emitAck{checkpoint: c, from: from, topic: out.Topic}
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
