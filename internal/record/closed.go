package record

// A WindowRule says when a table's windows close, or when its join drops a record. Durations are in milliseconds.
type WindowRule struct {
	Windows string `json:"windows"` // in the words of the call that made them
	Grace   int64  `json:"grace,omitzero"`

	// Tumbling and hopping windows have both, and sliding ones have a size.
	Size int64 `json:"size,omitzero"`
	Hop  int64 `json:"hop,omitzero"`
}

// NoRule is that of a table that has had no windows. The zero rule is that of a release which stored none.
var NoRule = WindowRule{Windows: "none"}

// Closed keeps a partition's windows closed when a deploy changes their rule. A key
// cannot remember that itself, since it is deleted with its last window. Zero is no time.
type Closed struct {
	Rule WindowRule `json:"rule"`

	// Horizon is the highest watermark less the grace that any former rule has reached.
	Horizon int64 `json:"horizon,omitzero"`
	// Start is the time before which the records belong to windows of a former shape.
	Start int64 `json:"start,omitzero"`
}

// Under returns what is closed once a rule takes over at a watermark. A former rule that was not stored is taken to be the same.
func (c Closed) Under(rule WindowRule, watermark int64) Closed {
	former := c.Rule
	switch former {
	case rule, NoRule:
		c.Rule = rule
		return c
	case WindowRule{}:
		former = rule
	}
	c.Rule, c.Horizon = rule, max(c.Horizon, watermark-former.Grace)
	if former.Windows != rule.Windows {
		c.Start = max(c.Start, former.openFrom(c.Horizon))
	}
	return c
}

// With returns what is closed in either of two partitions whose keys are mixed. Of two rules it keeps the one that closes sooner.
func (c Closed) With(other Closed) Closed {
	if !c.Rule.known() || other.Rule.known() && other.Rule.Grace < c.Rule.Grace {
		c.Rule = other.Rule
	}
	return Closed{c.Rule, max(c.Horizon, other.Horizon), max(c.Start, other.Start)}
}

func (r WindowRule) known() bool { return r != WindowRule{} && r != NoRule }

// openFrom returns the time from which records can still be counted at a horizon.
func (r WindowRule) openFrom(horizon int64) int64 {
	switch {
	case r.Hop > 0: // the end of the last closed window
		return horizon - ((horizon-r.Size)%r.Hop+r.Hop)%r.Hop
	case r.Size > 0: // the start of the first open one
		return horizon + 1 - r.Size
	}
	return horizon
}
