package processor

import (
	"strconv"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/topology"
)

// sourceNames returns the inputs whose limits decide those of the processor's own topics.
func (s *session) sourceNames() (names []string) {
	for _, in := range s.first().Inputs {
		if in.Kind != topology.Loop {
			names = append(names, in.Name)
		}
	}
	return names
}

// largestInput returns the largest record that an input or a source allows. For an inner topic, only those that can send to it count.
func (s *session) largestInput(sources configurations, forInner bool) (bytes int) {
	for _, in := range s.first().Inputs {
		if in.Kind != topology.Loop && (!forInner || in.Sends || s.topology.IsApp()) {
			bytes = max(bytes, sources[in.Name].MaxBatchBytes())
		}
	}
	return bytes
}

// tableChanges returns a higher limit for a table that could not hold what its inputs allow, or nothing.
func (s *session) tableChanges(table string, found configurations) kafka.Settings {
	limit, largest := found[table].Limit(), s.largestInput(found, false)
	wanted := s.topology.OwnRecordBytes(largest)
	switch {
	case limit == 0: // it is not known, and might be lowered
	case limit >= wanted, limit >= largest && !s.topology.IsApp():
	case limit < kafka.RecordBytes(0) && found[table].Own.Limit() > 0: // an operator has capped it
	default:
		return kafka.Settings{"max.message.bytes": strconv.Itoa(wanted)}
	}
	return nil
}

// logTableChange is given the limit that is in force afterwards.
func (s *session) logTableChange(table string, wanted kafka.Settings, limit int, err error) {
	if limit < wanted.Limit() {
		s.cfg.Logger.Warn("a table needs a higher max.message.bytes to hold the largest records that its inputs allow",
			"topic", table, "is", limit, "advised", wanted.Limit(), "error", err)
	} else {
		s.cfg.Logger.Info("raised a table's max.message.bytes", "topic", table, "to", limit)
	}
}
