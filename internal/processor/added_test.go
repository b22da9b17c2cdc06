package processor

import (
	"log/slog"
	"testing"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

func TestTheWatermarkWaitsForAnAddedInputThroughARestartOfItsAnnouncer(t *testing.T) {
	s := &session{cfg: config.Config{CommitInterval: time.Second, Logger: slog.New(slog.DiscardHandler)}, nodes: []*node{{Node: new(topology.Node)}}}
	s.first().Time.Ordered, s.topology = true, &topology.Topology{Nodes: []*topology.Node{s.first()}}
	began := time.Now()
	for _, step := range []struct {
		what              string
		at                time.Duration
		announcer, member string
		held              bool
	}{
		{"a deploy was taken back long ago", 0, "former", "", false},
		{"the input is announced", time.Second, "first", "first", true},
		{"the announcer restarts", 30 * time.Second, "first", "", true},
		{"it has joined again", 32 * time.Second, "first", "second", true},
		{"it has announced again", 34 * time.Second, "second", "second", true},
		{"it stays away", 94 * time.Second, "second", "", false},
		{"another deploy begins", 95 * time.Second, "third", "third", true},
		{"all partitions read the input", 96 * time.Second, "", "third", false},
	} {
		commit := record.Commit{Topic: "added", Metadata: record.Metadata{AnnouncedBy: step.announcer}.Encode()}
		s.holdTime(began.Add(step.at), []record.Commit{commit}, kafka.Membership{State: "Stable", Members: []kafka.Participant{{ID: step.member}}})
		if held := s.timeHeld.Load(); held != step.held {
			t.Errorf("%s: held is %t", step.what, held)
		}
	}
}
