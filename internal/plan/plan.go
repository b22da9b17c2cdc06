// Package plan is a validated graph with its types erased.
package plan

import (
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// A Topic is a declared stream or table.
type Topic struct {
	Name          string
	Partitioner   record.Partitioner
	AllowDeletion bool  // a table's topic may have a cleanup.policy that deletes
	Err           error // what is wrong with the declaration
}

// Start is an end of a log.
type Start int

// The ends of a log. The zero Start is neither.
const (
	Earliest Start = iota + 1
	Latest
)

// Offset returns that end of the log.
func (s Start) Offset(log record.Log) int64 {
	if s == Latest {
		return log.End
	}
	return log.Start
}

// An Input is a topic with its handler.
type Input struct {
	Topic
	Start  Start // for a new group
	Handle func(*frame.Frame) error
}

// A Plan is all that a processor needs to know of a graph.
type Plan struct {
	Group   string
	Table   *Topic // nil for a stateless graph
	Inputs  []Input
	Outputs []Topic
}
