package kafka

import (
	"errors"
	"testing"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

type lastReport struct{ err error }

func (r *lastReport) Ack(_ int64, err error) { r.err = err }

func TestAWriteThatWasOvertakenIsNotSentAgain(t *testing.T) {
	r := &Resender{halted: wait.NewSignal(), arrivals: map[Partition]int{}}
	report := func(sequence int64, partition int32, err error) *lastReport {
		ack := new(lastReport)
		w := &keptWrite{Outgoing: record.Outgoing{Partition: partition}, resender: r, ack: ack, sequence: sequence}
		w.Ack(0, err)
		return ack
	}
	report(5, 0, ck.NewError(ck.ErrGaplessGuarantee, "purged", true))
	overtaken := report(1, 0, errBatchTooLarge)
	report(2, 1, errBatchTooLarge)
	report(3, 0, nil)

	again := r.takeUnsent()
	if len(again) != 2 || again[0].sequence != 2 || again[1].sequence != 5 || !errors.Is(overtaken.err, errOvertaken) {
		t.Errorf("sent again: %v; the overtaken write got: %v", again, overtaken.err)
	}
}
