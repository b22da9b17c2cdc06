package engine

import "github.com/goka/goka/internal/record"

// A windowHistory works out what the windows of earlier tasks have closed. Only
// the handlers know the present rule, so it is learnt from the first that runs.
type windowHistory struct {
	closed    record.Closed // what the next commit is to say
	resumed   bool          // it comes from a commit
	epoch     uint64        // of that commit
	watermark int64         // the highest that earlier tasks are known to have had
	rule      record.WindowRule
}

// resume takes one input's commit. That of an input which the graph has been without is older than the others.
func (h *windowHistory) resume(committed *record.Metadata) {
	h.watermark = max(h.watermark, committed.Watermark)
	if committed.Watermark > 0 && committed.Epoch >= h.epoch { // a reset of the watermark opens all again
		h.closed, h.resumed, h.epoch = committed.Closed, true, committed.Epoch
	}
}

// learn reports whether the rule is news for the commits.
func (h *windowHistory) learn(rule record.WindowRule) (news bool) {
	if h.rule != (record.WindowRule{}) {
		return false
	}
	h.rule = rule
	return rule != h.closed.Rule
}

// update comes before a commit. The new rule takes over for all keys
// once all that earlier tasks have logged is replayed, at their highest watermark.
func (h *windowHistory) update(replayed bool, loggedWatermark int64) {
	if !h.resumed && h.closed.Rule == (record.WindowRule{}) {
		h.closed.Rule = record.NoRule
	}
	h.watermark = max(h.watermark, loggedWatermark)
	if h.rule != (record.WindowRule{}) && (replayed || h.closed.Rule == record.NoRule) {
		h.closed = h.closed.Under(h.rule, h.watermark)
	}
}

// closedWindows answers a window's handler for the key that is loaded.
func (t *task) closedWindows(n *node, rule record.WindowRule) record.Closed {
	h := &n.windows
	if h.learn(rule) {
		t.hurry() // or a crash could leave windows closed by a rule that no commit names
	}
	if h.closed.Rule == h.rule {
		return h.closed
	}
	return h.closed.Under(h.rule, max(h.watermark, n.table.KeyWatermark(n.frame.Record.Key)))
}
