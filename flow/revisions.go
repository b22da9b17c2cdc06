package flow

import (
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// A table that combines several rows or events gets them in any order. The versions that
// it has given since a change's time all lack that change, so they make way for it.

// A versioner takes one change of a key's row.
type versioner func(f *frame.Frame, at int64, row []byte)

// revising returns usual, unless the table's rows are combined.
func (v versions) revising(rows *outlet, usual versioner) versioner {
	combined, expires := rows.rowsAreCombined()
	if !combined {
		return usual
	}
	return func(f *frame.Frame, at int64, row []byte) {
		if expires && (row == nil || v.isDeletedAfter(f, at)) { // a late event begins a new row, which has nothing of those before
			latest, _ := v.find(f, collections.All, true)
			at = max(at, latest.end)
		}
		replaced := v.at(f, at)
		for ; replaced.forgotten; replaced = v.at(f, at) {
			at = replaced.end
		}
		if isLatest := replaced.end == record.Never; isLatest {
			usual(f, at, row)
			return
		}
		v.ended.change(f, func(c collections.Collection) { c.DeleteRange(endingAfter(at)) })
		setState(f, replaced.row)
		v.insert(f, at, row)
	}
}

func (v versions) isDeletedAfter(f *frame.Frame, at int64) bool {
	for met := v.at(f, at); met.end != record.Never; {
		if met = v.at(f, met.end); met.row == nil && !met.forgotten {
			return true
		}
	}
	return false
}

// rowsAreCombined looks back through tables only. The events that a table is made of may each be a row of their own, whatever has sent them.
func (p provenance) rowsAreCombined() (combined, expires bool) {
	for _, e := range p.edges {
		from := e.sender
		if combined = from.stage.combines; !combined && from.takesRows {
			combined, expires = provenance{edges: from.edges}.rowsAreCombined()
		}
		if combined {
			return true, expires || from.stage.expires
		}
	}
	return false, false
}
