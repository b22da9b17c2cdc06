package engine

import (
	"fmt"
	"time"

	"github.com/goka/goka/internal/record"
)

// An audit finds the plain records that others write to a changelog between a task's transactions.
// Markers and aborted records take offsets too. So offsets that the task cannot account for only
// raise a suspicion, and the driver then reads that stretch. A nil audit is for a task that needs none.
//
// Invariant: the changelog has no plain record below clean that the task has not restored.
type audit struct {
	clean   int64
	end     int64 // up to where offsets have been counted
	suspect int64 // the end of the latest stretch that had too many

	round     time.Time // of the records before end
	markerDue bool      // that round's marker comes after end

	due, reading bool
}

func newAudit(end int64) *audit { return &audit{clean: end, end: end} }

// stored follows a checkpoint whose records reach the given offset. It returns how far the
// store's position and the commit's tail may move, so that the next task meets what this one has missed.
func (a *audit) stored(records int64, round time.Time, end int64) int64 {
	if a == nil || records == 0 {
		return end
	}
	expected := a.end + records
	if a.markerDue && !round.Equal(a.round) {
		expected++
	}
	if end > expected {
		a.suspect = end
	}
	a.end, a.round, a.markerDue = max(a.end, end), round, true
	a.settle()
	return a.clean
}

func (a *audit) settle() {
	if a.suspect <= a.clean {
		a.clean = a.end
	}
}

// sawEnd is given where the changelog has lately ended, and whether records for it are on their way.
func (a *audit) sawEnd(end int64, isWriting bool) {
	if a == nil {
		return
	}
	a.due = true
	expected := a.end
	if a.markerDue {
		expected++
	}
	if end > expected && !isWriting {
		a.end, a.suspect, a.markerDue = end, end, false
	}
}

// next returns a stretch to be read, or nil. Ends come every few seconds, and it asks no more often.
func (a *audit) next() *Span {
	if a == nil || !a.due || a.reading {
		return nil
	}
	a.due, a.reading = false, a.suspect > a.clean
	if !a.reading {
		return nil
	}
	return &Span{From: a.clean, To: a.suspect}
}

// done returns why the task must start again, or nil.
func (a *audit) done(e Audited) error {
	if a == nil || !a.reading {
		return nil
	}
	if e.Err != nil {
		return restartIfTransient(e.Err)
	}
	a.clean, a.reading = max(a.clean, e.Span.To), false
	a.settle()
	return nil
}

// Audit is to be given each batch of one of the [Work.Audits]. It fails at a plain record.
func Audit(table string, partition int32, batch record.Batch) error {
	for i := range batch.Records {
		if r := &batch.Records[i]; r.Key != nil && record.FindStamp(r.Headers) == nil {
			return restart{fmt.Errorf("table %s partition %d has a plain record at offset %d: someone else has written to it", table, partition, r.Offset)}
		}
	}
	return nil
}
