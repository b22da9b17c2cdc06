package replica

import (
	"context"
	"errors"
	"fmt"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
)

// ErrNotFilled is wrapped by the error of [Clients.CheckFilled].
var ErrNotFilled = errors.New(`"goka repartition" has yet to finish`)

// CheckFilled returns a transient error for a table that the tool has created anew, and has yet to
// copy all keys back to. Their stage exists until then, and a whole table has no fewer records.
func (c Clients) CheckFilled(ctx context.Context, table kafka.Topic) error {
	name := record.StageName(table.Name)
	found, err := c.Admin.Describe(ctx, name)
	if record.IsTransient(err) || ctx.Err() != nil {
		return err
	}
	if found[name].Partitions != table.Partitions { // also if there is none, or this user may not see it
		return nil
	}
	staged, err := c.written(ctx, found[name])
	if err != nil {
		return err
	}
	copied, err := c.written(ctx, table)
	if err != nil || copied >= staged {
		return err
	}
	return &record.TransientError{Err: fmt.Errorf("table %s has only %d of the %d records in topic %s: %w", table.Name, copied, staged, name, ErrNotFilled)}
}

func (c Clients) written(ctx context.Context, topic kafka.Topic) (records int64, err error) {
	ends, err := c.Admin.Ends(ctx, topic.Name, topic.Numbers())
	for _, end := range ends {
		records += end
	}
	return records, err
}
