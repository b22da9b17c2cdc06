package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/internal/wait"
)

// closeGrace is the least time that clients get to close. One that takes longer,
// on a broker that has stopped answering, finishes in the background.
const closeGrace = time.Second

// maxBallastBytes already makes collections rare, whatever the budget.
const maxBallastBytes = 128 << 20

// A session is one set of clients with the store, and the partitions that they serve.
type session struct {
	cfg      config.Config
	topology *topology.Topology
	layout   *topology.Layout // once the topics are described
	mode     mode
	nodes    []*node
	meters   *meters
	opened   atomic.Bool              // the clients and stores are there
	missing  atomic.Pointer[[]string] // the topics that it waits for until then
	// conflict says why it may not join its group yet.
	conflict atomic.Pointer[string]

	// ctx has the values of Run's context, and ends when the partitions have drained.
	ctx    context.Context
	cancel context.CancelFunc
	loops  sync.WaitGroup

	admin   *kafka.Admin
	fetcher *kafka.Fetcher
	member  *kafka.Member
	closers []func()
	stores  []*localstore.Monitor
	routes  kafka.Routes
	topics  topics

	counts       countReader
	directory    sharedAnswer[directory]
	surveyed     sharedAnswer[map[string]kafka.Topic] // see [worker.verifyTopics]
	readsNothing atomic.Bool                          // no topic matches its patterns, so it is in no group

	due      wait.Signal // a worker wants its inputs' ends
	readings readings

	announcing    sync.Mutex  // held until the other members know of an added input
	timeHeld      atomic.Bool // for an input that another version has added
	announcerSeen time.Time   // when a member that reads it was last in the group

	committer  *engine.Committer
	overdraft  engine.Overdraft
	hurry      wait.Signal   // the committer wants a turn
	committing chan struct{} // holds a value while a round is under way

	mu            sync.Mutex
	workers       map[kafka.Partition]*worker // the latest of each partition, which waits for those before it
	assigned      bool                        // the group has spoken since we last lost everything
	stopping      bool
	assignedTasks atomic.Int64

	// The collector runs when the heap has doubled. With a small table that is every
	// few thousand messages, and costs a quarter of the speed. So until the caches
	// need their share of the budget, untouched bytes stand in for them.
	ballast atomic.Pointer[[]byte]

	// fail stops the session, and its first cause is the one that Run returns. It leaves ctx alone, which the drain needs.
	fail   context.CancelCauseFunc
	failed context.Context
}

func newSession(ctx context.Context, p *Processor) *session {
	s := &session{cfg: p.cfg, topology: p.topology, mode: p.mode, meters: &p.meters, due: wait.NewSignal(), readings: readings{wake: wait.NewSignal()}}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.failed, s.fail = context.WithCancelCause(context.Background())
	s.counts.wanted = wait.NewSignal()
	s.hurry, s.committing = wait.NewSignal(), make(chan struct{}, 1)
	s.overdraft.LimitBytes, s.overdraft.BeforeLarge = s.cfg.Memory.Cache()/4, s.collectCopies
	s.workers = map[kafka.Partition]*worker{}
	for _, n := range p.topology.Nodes {
		s.nodes = append(s.nodes, &node{Node: n, reads: n.Inputs})
	}
	return s
}

func (s *session) run(ctx context.Context) error {
	if err := s.open(ctx); err != nil {
		return s.abandonStart(ctx, err)
	}
	s.opened.Store(true)
	s.ballast.Store(new(make([]byte, min(s.cfg.Memory.Cache()/2, maxBallastBytes))))
	defer s.ballast.Store(nil)
	s.fetcher.Verify, s.fetcher.OnStalled, s.fetcher.SpareBytes = s.verifyFetched, s.fail, s.spareBytes
	s.loop(s.fetcher.Run)
	// This comes before the standbys, which read the same partitions.
	if err := s.admin.Persist(ctx, func() error { return s.checkTableTakesTransactions(ctx) }); err != nil {
		return s.abandonStart(ctx, err)
	}
	s.topics.commits = nil
	s.loop(s.watch)
	s.loop(s.watchSources)
	s.loop(s.readCounts)
	s.loop(s.removeDroppedCopies)
	s.watchStores()
	s.loop(s.answerDue)
	s.loop(s.purgeInner)
	for _, n := range s.nodes {
		s.runCopies(n)
	}
	s.loop(s.watchSenders)
	s.tendAll()
	s.loop(func(ctx context.Context) error {
		s.warmUp(ctx)
		if err := s.awaitOldVersion(ctx); err != nil {
			return err
		}
		if s.first().Time.Ordered && !s.topology.IsApp() {
			_ = s.compareVersions(ctx) // so that no task moves a watermark that must wait; the watch tries again
		}
		s.loop(s.watchVersions)
		if s.hasPatterns() {
			s.loop(s.followPatterns)
		} else if err := s.member.Subscribe(s.layout.Subscription()); err != nil {
			return fmt.Errorf("group membership: %w", err)
		}
		s.loop(func(ctx context.Context) error {
			return s.member.RenewStaleAssignment(ctx, kafka.NewGroup(s.topology.Group, s.admin))
		})
		if err := s.member.Run(ctx, s, kafka.NewGroup(s.topology.Group, s.admin)); err != nil {
			s.fail(err)
			s.disown(s.owned(), true)
		}
		return nil
	})
	select {
	case <-ctx.Done():
	case <-s.failed.Done():
	}
	deadline := time.Now().Add(s.cfg.ShutdownTimeout)
	if cause := context.Cause(s.failed); errors.Is(cause, errInboxDeleted) || errors.Is(cause, errSourceDeleted) { // no commit that names it would succeed
		s.disown(s.owned(), true)
		s.awaitRound()
	}
	undrained := s.drainAll()
	failure := cmp.Or(context.Cause(s.failed), undrained) // what goes wrong from here on is not reported
	s.recordLostOffsets(failure, deadline)
	return errors.Join(s.explainMisplaced(failure), s.close(deadline))
}

func (s *session) abandonStart(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		cause = nil // stopped before anything was handled
	}
	return errors.Join(cause, s.close(time.Now()))
}

// spareBytes lends the fetcher what the caches do not need, which the ballast shows.
func (s *session) spareBytes() int64 {
	if s.ballast.Load() == nil {
		return 0
	}
	return s.cfg.Memory.Cache() / 2
}

func (s *session) loop(run func(context.Context) error) {
	s.loops.Go(func() {
		if err := run(s.ctx); err != nil {
			s.fail(err)
		}
	})
}

func (s *session) open(ctx context.Context) (err error) {
	if err := s.openStores(); err != nil {
		return err
	}
	// These come before any waiting, so that a wrong property shows at once.
	if s.admin, err = kafka.NewAdmin(s.cfg, s.topology.Group); err != nil {
		return err
	}
	s.closers = append(s.closers, s.admin.Close)
	if s.member, err = kafka.NewMember(s.cfg, s.topology.Group); err != nil {
		return err
	}
	s.closers = append(s.closers, s.member.Close)

	if err := s.prepareTopics(ctx); err != nil {
		return err
	}
	if err := s.admin.Persist(ctx, func() error { return s.findInputs(ctx) }); err != nil {
		return err
	}
	partitions := 0
	if s.hasPatterns() {
		partitions = assumedMatchingPartitions
		if err := s.admin.Persist(ctx, func() error { return s.findFirstMatches(ctx) }); err != nil {
			return err
		}
	}
	for _, name := range s.inAllNodes((*topology.Node).InputNames) {
		partitions += int(s.topics.described[name].Partitions)
	}
	if s.fetcher, err = kafka.NewFetcher(s.cfg, s.topology.Group, partitions); err != nil {
		return err
	}
	s.closers = append(s.closers, s.fetcher.Close)
	if s.mode.Mode == record.ExactlyOnce {
		return s.openTransactor()
	}
	return s.openProducer()
}

func (s *session) close(deadline time.Time) error {
	s.cancel()
	closed := make(chan struct{})
	go func() {
		for _, closeClient := range s.closers {
			s.loops.Go(closeClient)
		}
		s.loops.Wait()
		close(closed)
	}()
	s.awaitWorkers()
	err := localstore.Close(deadline, s.stores...)
	select {
	case <-closed:
	case <-time.After(max(time.Until(deadline), closeGrace)):
		s.cfg.Logger.Warn("the brokers do not answer, so the clients close in the background")
	}
	return err
}
