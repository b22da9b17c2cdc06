package engine

import (
	"slices"

	"github.com/goka/goka/internal/record"
)

// A backlog is an input with the messages that the tool has taken along when it moved the table. They come before all
// that the other inputs hold. They are from several partitions and in no order of time, so the watermark waits for their end.

// hasBacklog reports whether any of those messages are left.
func (t *task) hasBacklog() bool {
	for i := len(t.inputs) - 1; i >= 0 && t.inputs[i].BacklogOf != ""; i-- { // they come last
		if t.through[i] < t.inputs[i].log.End {
			return true
		}
	}
	return false
}

func (t *task) awaitsBacklog(in *input) bool { return in.BacklogOf == "" && t.hasBacklog() }

// isFormerBacklog goes by the commit of the backlog's input. Its own may have expired, since
// an instance that was started after its end does not renew it.
func (t *task) isFormerBacklog(in *input) bool {
	return in.BacklogOf != "" && !slices.ContainsFunc(t.ledger.committed, func(c record.Commit) bool {
		m, _, _ := record.ParseMetadata(c.Metadata)
		return m.Backlog == in.Name
	})
}

// backlogAt returns the name of an input's backlog, unless the given offsets have reached its end.
func (t *task) backlogAt(in *input, offsets []int64) string {
	for i, backlog := range t.inputs {
		if backlog.BacklogOf == in.Name && offsets[i] < backlog.log.End {
			return backlog.Name
		}
	}
	return ""
}

// passOnBacklogTimes lets each input go on from the event time that its backlog has reached, once all backlogs are done.
func (t *task) passOnBacklogTimes() {
	if len(t.inputs) == 0 || t.inputs[len(t.inputs)-1].BacklogOf == "" || t.hasBacklog() {
		return
	}
	for _, backlog := range t.inputs {
		if of := slices.IndexFunc(t.inputs, func(in *input) bool { return in.Name == backlog.BacklogOf }); of >= 0 {
			backlog.node.clock.Inherit(of, backlog.index)
		}
	}
}
