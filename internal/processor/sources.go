package processor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/internal/wait"
)

// An app's session reads the topics that matched its patterns when it began. It ends when one comes or goes, and the next has the new set.

var errSourceDeleted = fmt.Errorf("%w: a topic that a pattern had found was deleted", errOtherLayout)

func (s *session) hasSourcePatterns() bool {
	return s.topology.IsApp() && len(s.first().InputPatterns) > 0
}

func (s *session) matchingSources(ctx context.Context) ([]string, error) {
	if !s.hasSourcePatterns() {
		return nil, nil
	}
	return s.listMatching(ctx)
}

// unmatchedPatterns returns those that an app must wait for. At its first start it needs a source, whose partition count its own topics get.
func (s *session) unmatchedPatterns() []string {
	if s.hasSourcePatterns() && len(s.first().Inputs) == 0 && s.topics.described[s.topology.Tasks].Partitions == 0 {
		return s.first().InputPatternTexts()
	}
	return nil
}

func (s *session) watchSources(ctx context.Context) error {
	if !s.hasSourcePatterns() {
		return nil
	}
	return s.watchMatching(ctx, func(names []string) error {
		s.logMatching(names)
		return s.checkAllRead(names)
	})
}

// restPerListing keeps the listings of a large cluster to a quarter of the time, however often readings are wanted.
const restPerListing = 3

// sourceCheck returns what must follow each reading. A topic that is created after
// that check has no event from before the reading, so nothing passes one that is not read yet.
func (s *session) sourceCheck(ctx context.Context) func() error {
	if !s.topology.AwaitsMatches() {
		return func() error { return nil }
	}
	var restUntil time.Time
	return func() error {
		_ = wait.Sleep(ctx, time.Until(restUntil)) // the listing looks at ctx
		began := time.Now()
		names, err := s.listMatching(ctx)
		if err != nil {
			return err
		}
		restUntil = time.Now().Add(restPerListing * time.Since(began))
		return s.checkAllRead(names)
	}
}

func (s *session) checkAllRead(matching []string) error {
	if name := s.layout.Unread(matching); name != "" {
		return fmt.Errorf("%w: topic %s has appeared, and matches a pattern", errOtherLayout, name)
	}
	return nil
}

func (s *session) isMatchedSource(topic string) bool {
	return slices.ContainsFunc(s.first().Inputs, func(in topology.Input) bool { return in.Name == topic && in.Pattern != nil })
}
