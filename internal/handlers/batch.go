package handlers

import (
	stdcontext "context"
	"fmt"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

const maxBatchSize = 1_000_000

// CheckBatch returns an error that reads on from the name of an input or a stage.
func CheckBatch(size int, delay time.Duration) error {
	switch {
	case size < 1 || size > maxBatchSize:
		return fmt.Errorf("has batches of %d messages, which is not between 1 and %d", size, maxBatchSize)
	case delay < 0:
		return fmt.Errorf("has a negative delay, %s", delay)
	}
	return nil
}

// A Received converts to the public type of that name.
type Received[T any] struct {
	context.Origin

	Key       string
	HasKey    bool
	Value     T
	Deleted   bool
	Timestamp time.Time
}

// A BatchWriter decodes records into messages of type M, for a user's function.
type BatchWriter[T, M any] struct {
	Values  codec.Codec[T]
	IsTable bool
	Convert func(Received[T]) M
	Save    func(stdcontext.Context, []M) error
}

// Write implements [topology.Batch.Write]. It decodes anew for each attempt, since Save may change what it is given.
func (w BatchWriter[T, M]) Write(source *frame.InputPartition, records []*record.Record) (taken int, err error) {
	batch := make([]M, 0, len(records))
	for _, r := range records {
		message, err := w.receive(source, r)
		if err != nil && len(batch) == 0 {
			return 1, err
		} else if err != nil {
			break
		}
		batch = append(batch, w.Convert(message))
	}
	return len(batch), w.Save(source.Context, batch)
}

func (w BatchWriter[T, M]) receive(source *frame.InputPartition, r *record.Record) (m Received[T], err error) {
	m = Received[T]{Key: string(r.Key), HasKey: r.Key != nil, Timestamp: r.Timestamp}
	m.Origin, _ = context.OriginOf(source.CallContext(r))
	switch {
	case r.Value != nil:
		m.Value, err = w.Values.Decode(r.Value)
		err = DecodingFailure(err)
	case w.IsTable:
		m.Deleted = true
	default:
		err = fmt.Errorf("%w: it is null, and the input is not a table", ErrUndecodable)
	}
	return m, err
}
