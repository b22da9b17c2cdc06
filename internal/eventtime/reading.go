package eventtime

import (
	"iter"
	"time"

	"github.com/goka/goka/internal/record"
)

// A Reading is how far the senders of all watched inputs had come. It never changes, so all tasks of an instance share it.
//
// Invariant: the ends were read after the commits, so all that those speak of lies below them.
type Reading struct {
	Began time.Time

	group   string
	commits map[string]map[Place]commit // by group
	ends    map[string][]int64
	reports map[string]Report   // by the watched input, and without their End
	credits map[string][]credit // by the paced input, with one for each of its pacers
	passed  map[string]*wave    // by the stream of a join with a table

	hasPaused bool // the commit of some paced input says so
}

// A commit has empty metadata unless a task wrote that for its offset.
type commit struct {
	Place
	*record.Metadata
	offset   int64
	caughtUp bool
}

var noMetadata = new(record.Metadata)

func (r *Reading) commitAt(group string, p Place) commit {
	if c, found := r.commits[group][p]; found {
		return c
	}
	return commit{Place: p, Metadata: noMetadata, offset: record.NoOffset}
}

// each yields one for each of a topic's partitions, whether or not the group has committed there.
func (r *Reading) each(group, topic string) iter.Seq[commit] {
	return func(yield func(commit) bool) {
		for partition, end := range r.ends[topic] {
			c := r.commitAt(group, Place{topic, int32(partition)})
			c.caughtUp = c.offset >= end || len(c.Inlets) > 0 // a stage has nothing to read in its own table
			if !yield(c) {
				return
			}
		}
	}
}

func (r *Reading) report(topic string, partition int32) (_ Report, known bool) {
	report, known := r.reports[topic]
	if !known || int(partition) >= len(r.ends[topic]) {
		return Report{}, false
	}
	report.End, report.At = r.ends[topic][partition], r.Began.UnixMilli()
	return report, true
}

func (r *Reading) endsOf(topics []string) map[string][]int64 {
	ends := make(map[string][]int64, len(topics))
	for _, topic := range topics {
		ends[topic] = r.ends[topic]
	}
	return ends
}

// HasCommitted reports whether the group had come as far as the given offset in each partition of a topic.
func (r *Reading) HasCommitted(topic string, offsets []int64) bool {
	for partition, offset := range offsets {
		if max(r.commitAt(r.group, Place{topic, int32(partition)}).offset, 0) < offset {
			return false
		}
	}
	return true
}
