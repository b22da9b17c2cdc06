package engine

import "github.com/goka/goka/internal/record"

// A windowHistory works out what the windows of earlier tasks have closed. Only
// the handlers know the present rule, so it is learnt from the first that runs.
type windowHistory struct {
	closed    record.Closed // what the next commit is to say
	epoch     uint64        // of the commit that it came from
	watermark int64         // the highest that earlier tasks are known to have had
	rule      record.WindowRule
}

// resume takes one input's commit. That of an input which the graph has been without is older than the others.
func (h *windowHistory) resume(committed *record.Metadata) {
	h.watermark = max(h.watermark, committed.Watermark)
	if committed.Watermark > 0 && committed.Epoch >= h.epoch { // a reset of the watermark opens all again
		h.closed, h.epoch = committed.Closed, committed.Epoch
	}
}

// learn reports whether the rule is news for the commits.
func (h *windowHistory) learn(rule record.WindowRule) (news bool) {
	if h.rule != (record.WindowRule{}) {
		return false
	}
	h.rule, news = rule, rule != h.closed.Rule
	if h.watermark == 0 {
		h.closed.Rule = rule
	}
	return news
}

// settle follows the replay of all that earlier tasks have logged, whose highest watermark then holds for every key.
func (h *windowHistory) settle(loggedWatermark int64) {
	h.watermark = max(h.watermark, loggedWatermark)
	if h.rule != (record.WindowRule{}) {
		h.closed = h.closed.Under(h.rule, h.watermark)
	}
}

// closedWindows answers a window's handler for the key that is loaded.
func (t *task) closedWindows(rule record.WindowRule) record.Closed {
	h := &t.windows
	if h.learn(rule) {
		t.hurry() // or a crash could leave windows closed by a rule that no commit names
	}
	if h.closed.Rule == h.rule {
		return h.closed
	}
	return h.closed.Under(h.rule, max(h.watermark, t.table.KeyWatermark(t.frame.Record.Key)))
}
