package gokatest

import (
	"context"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/task"
)

// A transaction holds writes back until all of them are known to succeed.
type transaction struct {
	writes []record.Outgoing
	acks   []record.Acker
}

func (t *transaction) Write(_ context.Context, o *record.Outgoing, ack record.Acker) error {
	t.writes, t.acks = append(t.writes, *o), append(t.acks, ack)
	return nil
}

// transact commits the task's oldest checkpoint with its writes, or none of it.
func (w *worker) transact() error {
	parcel := w.parcels[0]
	w.parcels = w.parcels[1:]
	var t transaction
	if err := parcel.Send(w.t.Context(), &t); err != nil {
		return err
	}
	for _, o := range t.writes {
		if err := w.askedFailure(o.Topic); err != nil {
			return &task.Restart{Err: err}
		}
	}
	for i := range t.writes {
		offset, err := w.write(&t.writes[i])
		if err != nil {
			return err
		}
		t.acks[i].Ack(offset, nil)
	}
	w.commits = parcel.Commits
	parcel.Committed()
	return nil
}
