package topology

import (
	"regexp"
	"time"

	"github.com/goka/goka/internal/record"
)

// A Topic is a declared stream or table.
type Topic struct {
	Name          string
	Partitioner   record.Partitioner
	IsTable       bool
	AllowDeletion bool // a table's topic may have a cleanup.policy that deletes
	TimeToLive    time.Duration
	Err           error // what is wrong with the declaration

	// Pattern is set for one that stands for all topics that match, and for each of those.
	Pattern *regexp.Regexp
}

// Draft starts a record for the topic.
func (t Topic) Draft(key []byte) record.Draft {
	return record.Draft{Outgoing: record.Outgoing{Topic: t.Name, Key: key}, Partitioner: t.Partitioner, Err: t.Err}
}

// Names returns the names of topics.
func Names(topics ...Topic) (names []string) {
	for _, t := range topics {
		names = append(names, t.Name)
	}
	return names
}
