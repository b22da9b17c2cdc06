package processor

import (
	"context"
	"slices"
	"time"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/internal/wait"
)

// While a rolling deploy adds an input to a graph with a table, old instances do not read it in their partitions.
// So a new one announces it, by a commit in each of those. That fixes where an input that starts at its end does
// so, and it makes old instances hold their watermarks while the member that it names is in the group.

const (
	// noticeTime is how long the other members take to see an announcement.
	noticeTime = watchInterval + time.Second

	// An announcement outlasts its member by this many commit intervals, so that a restart can renew it.
	renewalCommits = 60
	maxRenewalTime = time.Minute
)

// needsAnnouncing reports whether an input would lose messages in the partitions that do not read it yet.
func needsAnnouncing(p *topology.Node, in topology.Input) bool {
	return p.Table != nil && in.Kind == topology.External && (in.Start == topology.Latest || p.Time.Ordered)
}

func announcer(c record.Commit) string {
	m, _, _ := record.ParseMetadata(c.Metadata)
	return m.AnnouncedBy
}

// unannounced returns the commits that the group lacks, in the partitions that it has run, and those of an announcer that has left.
func (s *session) unannounced(commits []record.Commit, hasLeft func(member string) bool) (due []record.Commit) {
	found, hasRun := map[kafka.Partition]record.Commit{}, map[int32]bool{}
	for _, c := range commits {
		if exists(c) {
			found[kafka.Partition{Topic: c.Topic, Number: c.Partition}] = c
			hasRun[c.Partition] = hasRun[c.Partition] || hasEpoch(c)
		}
	}
	for _, in := range s.first().Inputs {
		if !needsAnnouncing(s.first(), in) {
			continue
		}
		for _, lacking := range commitsOf(s.topics.described[in.Name]) {
			c, committed := found[kafka.Partition{Topic: in.Name, Number: lacking.Partition}]
			switch {
			case !hasRun[lacking.Partition]:
			case !committed:
				lacking.Offset = record.NoOffset
				due = append(due, lacking)
			case announcer(c) != "" && hasLeft(announcer(c)):
				due = append(due, c)
			}
		}
	}
	return due
}

// announceInputs returns when the other members have had time to notice.
//
// An announcement that is slow could overwrite the first commits of a partition's new owner. It does not
// count as a commit, so the next task there would stop with lost offsets, and apply nothing twice.
func (s *session) announceInputs(ctx context.Context) error {
	s.announcing.Lock()
	defer s.announcing.Unlock()
	logs := map[string][]record.Log{}
	for _, in := range s.first().Inputs {
		var err error
		if logs[in.Name], err = s.logsOf(ctx, in.Name); err != nil {
			return err
		}
	}
	group := kafka.NewGroup(s.topology.Group, s.admin)
	membership, _ := group.Membership(ctx) // one that is hidden may have anybody
	commits, err := group.LatestCommits(ctx)
	due := s.unannounced(commits, membership.Lacks)
	if err != nil || len(due) == 0 {
		return err
	}
	for i, c := range due {
		log, in := logs[c.Topic][c.Partition], s.first().Inputs[slices.Index(s.first().InputNames(), c.Topic)]
		if !exists(c) {
			due[i].Offset = in.Start.Offset(log)
		}
		due[i].Metadata = record.Metadata{
			Offset: due[i].Offset, TopicID: log.TopicID, Mode: s.mode.Mode, AnnouncedBy: s.member.ID(),
			Partitions: s.topics.described[s.first().Table.Name].Partitions,
		}.Encode()
	}
	if err := s.member.Commit(due); err != nil || !s.first().Time.Ordered || len(membership.Members) == 1 {
		return err
	}
	return wait.Sleep(ctx, noticeTime)
}

// holdTime has the watermarks wait while a member has announced an input that this version lacks, and until that could be renewed.
func (s *session) holdTime(now time.Time, commits []record.Commit, membership kafka.Membership) {
	var lacked string
	for _, c := range commits {
		if member := announcer(c); member != "" && s.first().Time.Ordered && s.nodeOf(c.Topic) == nil {
			lacked = c.Topic
			if !membership.Lacks(member) {
				s.announcerSeen = now
			}
		}
	}
	renewalTime := min(max(renewalCommits*s.cfg.CommitInterval, noticeTime), maxRenewalTime)
	if held := lacked != "" && now.Sub(s.announcerSeen) < renewalTime; s.timeHeld.Swap(held) != held && held {
		s.cfg.Logger.Warn("the watermark waits for an input that only another version of the graph reads: finish the deploy, or take it back", "topic", lacked)
	}
}
