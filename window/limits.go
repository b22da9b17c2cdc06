package window

import (
	"cmp"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// Limits say what has closed, under the present settings or under those before a deploy.
type limits struct {
	horizonMs int64 // the watermark less the grace, which never goes back; no record before it is waited for
	formerMs  int64 // the horizon at the latest change of the settings
	startMs   int64 // no window reaches back before this, since those of another shape had the records there
}

// limitsOf also has the partition store the rule, for the next deploy.
func limitsOf(ctx goka.Event, rule record.WindowRule) limits {
	watermarkMs, closed := frame.WindowHostOf(ctx).Closed(rule)
	formerMs := cmp.Or(closed.Horizon, noWatermark)
	return limits{max(cmp.Or(watermarkMs, noWatermark)-rule.Grace, formerMs), formerMs, cmp.Or(closed.Start, noWatermark)}
}

func (w Windows) rule(graceMs int64) record.WindowRule {
	rule := record.WindowRule{Windows: w.String(), Grace: graceMs}
	if w.kind == fixed || w.kind == sliding {
		rule.Size, rule.Hop = w.sizeMs, w.hopMs
	}
	return rule
}
