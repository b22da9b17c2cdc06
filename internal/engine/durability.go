package engine

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
)

// A Writer sends records to Kafka. It may block while its buffer is full, and keeps
// nothing of the record. Unless it returns an error, ack is called exactly once.
type Writer interface {
	Write(ctx context.Context, r *record.Outgoing, ack record.Acker) error
}

// A Durability is how checkpoints become durable: by [AcknowledgedWrites], or by
// [Transactions]. Nothing else in the engine knows which mode it is in.
type Durability interface {
	// emit takes an output of the checkpoint that is filling.
	emit(c *checkpoint, r *record.Outgoing, from origin) error
	// log starts to make a sealed checkpoint durable, which it is once c.unlogged is zero.
	log(c *checkpoint) error
	// mayLogAfter reports whether the next checkpoint may be logged while this one is not yet durable.
	mayLogAfter(c *checkpoint) bool
	// checkEnd is given an end of a changelog, and the one that the task's own records account for.
	checkEnd(config *Config, end, expected int64) error
	// mode is what the commits name.
	mode() record.Mode

	// sealDelays returns how soon a partition that has caught up seals, and how many periods one with a backlog waits.
	sealDelays(fillingBytes int64) (soon time.Duration, periods int64)
	// bytesPerKey is the memory that logging adds to a changed key's.
	bytesPerKey() int64
	// limitBytes bounds the records of a round, and observe adjusts that by a round's result.
	limitBytes() int64
	observe(bytes int64, began, ended time.Time, committed bool) (tooLarge bool)
	// waitingFor names what a checkpoint that is being logged waits for.
	waitingFor() string
}

// AcknowledgedWrites is at-least-once mode. Outputs leave at once, and a checkpoint is
// durable when the changelog has acknowledged its records.
func AcknowledgedWrites(w Writer, options config.Config) Durability {
	return &acknowledgedWrites{w, options.Stretch}
}

type acknowledgedWrites struct {
	writer  Writer
	stretch bool
}

func (a *acknowledgedWrites) emit(c *checkpoint, r *record.Outgoing, from origin) error {
	ack := &emitAck{checkpoint: c, from: from, topic: r.Topic}
	c.unacked.Add(1)
	if err := a.writer.Write(c.ledger.config.Context, r, ack); err != nil {
		return writeFailure(from, ack.topic, err)
	}
	return nil
}

type emitAck struct {
	checkpoint *checkpoint
	from       origin
	topic      string
}

func (a *emitAck) Ack(_ int64, err error) {
	if err != nil {
		a.checkpoint.ledger.failure.set(writeFailure(a.from, a.topic, err))
		return
	}
	a.checkpoint.settle(&a.checkpoint.unacked)
}

func (a *acknowledgedWrites) log(c *checkpoint) error {
	c.unlogged.Store(1) // so that it cannot reach zero before the last is written
	for i := range c.tables {
		changes, table := &c.tables[i], c.tables[i].table
		changes.loggedTo.Store(table.logEnd)
		ack := &changelogAck{c, changes}
		for r := range changes.records() {
			table.logEnd++
			c.unlogged.Add(1)
			if err := a.writer.Write(c.ledger.config.Context, r, ack); err != nil {
				return writeFailure(c.first, r.Topic, err)
			}
		}
		changes.expectedTo = table.logEnd
	}
	c.unlogged.Add(-1)
	return nil
}

type changelogAck struct {
	checkpoint *checkpoint
	changes    *tableChanges
}

func (a *changelogAck) Ack(offset int64, err error) {
	c := a.checkpoint
	if err != nil {
		c.ledger.failure.set(writeFailure(c.first, a.changes.table.name, err))
		return
	}
	a.changes.noteLogged(offset)
	c.settle(&c.unlogged)
}

// mayLogAfter waits for the claim. Until that is in at the expected offset, a former
// owner may have written something that our values know nothing of.
func (*acknowledgedWrites) mayLogAfter(c *checkpoint) bool { return !c.isClaim }

func (*acknowledgedWrites) checkEnd(config *Config, end, expected int64) error {
	if end == expected {
		return nil
	}
	return restart{fmt.Errorf("%s reaches offset %d where its owner expected %d: someone else has written to it", config.Name(), end, expected)}
}

// A checkpoint with many keys costs more, and a key takes longer to come again.
// So it fills for another period for each stretchBytes that it holds.
const (
	stretchBytes = 128 << 10
	maxStretch   = 10
)

func (a *acknowledgedWrites) sealDelays(fillingBytes int64) (soon time.Duration, periods int64) {
	if !a.stretch {
		return sealSoon, 1
	}
	return sealSoon, min(1+fillingBytes/stretchBytes, maxStretch)
}

func (*acknowledgedWrites) mode() record.Mode                              { return record.AtLeastOnce }
func (*acknowledgedWrites) bytesPerKey() int64                             { return 0 }
func (*acknowledgedWrites) limitBytes() int64                              { return math.MaxInt64 }
func (*acknowledgedWrites) observe(int64, time.Time, time.Time, bool) bool { return false }
func (*acknowledgedWrites) waitingFor() string                             { return stats.ForChangelog }
