package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka/rdkafka"
	"github.com/goka/goka/internal/record"
)

// A Member takes part in a consumer group and commits its offsets. It fetches
// nothing. That is left to a [Fetcher], so a rebalance costs the partitions
// that stay neither time nor prefetched messages, and no handler can be slow
// enough to lose the group.
type Member struct {
	client
	handle     *rdkafka.Consumer
	group      string
	owner      Owner                  // nil until Run
	owned      []Partition            // touched only inside Run and Close
	heard      bool                   // the owner has been told of an assignment since it last lost one; as owned
	assignedTo atomic.Pointer[string] // the member id that owned was given to
	renamed    atomic.Int64           // when that last changed, in Unix seconds
	rebalances atomic.Int64           // how many steps of them it has served
	static     bool                   // it keeps its place when it closes
	classic    bool                   // the protocol

	subscribing sync.Mutex
	topics      []string // that it subscribes to
}

// An Owner is told which partitions are its own. The group waits for its methods.
type Owner interface {
	// Assign is given all of them, also those that it has already, but none of a topic that is not subscribed to.
	Assign([]Partition)

	// Revoke must not return while a commit for the partitions is under way:
	// librdkafka could send it later, as a member that no longer owns them. If
	// lost is set, they may have a new owner already.
	Revoke(partitions []Partition, lost bool)
}

// NewMember returns a member that has not joined yet.
func NewMember(cfg config.Config, group string) (*Member, error) {
	own := properties{"group.id": group, "enable.auto.commit": false, "enable.auto.offset.store": false}
	own["isolation.level"] = "read_uncommitted" // only for Committed, since nothing is fetched
	// Only a revoke keeps us from polling. This is also how long a join that is
	// never answered holds the member up, which the default makes five minutes.
	session := integer(cmp.Or(cfg.Properties["session.timeout.ms"], "45000"))
	own["max.poll.interval.ms"] = max(session, int(min(cfg.ShutdownTimeout+cfg.ShutdownTimeout/2, 24*time.Hour).Milliseconds()))
	m := &Member{group: group, static: cfg.Properties["group.instance.id"] != "", classic: keyword(cfg.Properties["group.protocol"]) != "consumer"}
	if m.classic {
		own["group.protocol"] = "classic"
		own["partition.assignment.strategy"] = "cooperative-sticky"
		own["heartbeat.interval.ms"] = 500 // members learn of a rebalance only by heartbeat
	}
	var err error
	m.handle, err = open(&m.client, cfg, member, own, rdkafka.NewConsumer)
	return m, err
}

// Subscribe joins the group for some topics, in place of any earlier ones. Given none, it leaves.
func (m *Member) Subscribe(topics []string) error {
	m.subscribing.Lock()
	defer m.subscribing.Unlock()
	m.topics = slices.Sorted(slices.Values(topics))
	return m.use(func() error {
		if len(topics) == 0 {
			return m.handle.Unsubscribe()
		}
		return m.handle.Subscribe(topics)
	})
}

// subscription returns the topics in order.
func (m *Member) subscription() []string {
	m.subscribing.Lock()
	defer m.subscribing.Unlock()
	return m.topics
}

// ID returns the member id that partitions were last assigned to, or "".
func (m *Member) ID() string {
	if id := m.assignedTo.Load(); id != nil {
		return *id
	}
	return ""
}

// Run serves the group's rebalances, until ctx ends or the group cannot be joined.
// Without group, an owner may never hear that it has been given nothing.
func (m *Member) Run(ctx context.Context, owner Owner, group *Group) error {
	return m.use(func() error {
		defer context.AfterFunc(ctx, m.handle.Wake)()
		m.owner = owner
		var err error
		for err == nil && ctx.Err() == nil {
			e := m.handle.Poll(time.Second)
			if err = m.serve(e); !m.classic && !m.heard && !e.Revoked && e.Err == nil && group != nil {
				m.noticeEmptyAssignment(ctx, group)
			}
		}
		if err != nil {
			return fmt.Errorf("group membership: %w", explainProtocol(m.explainFence(err)))
		}
		return nil
	})
}

// noticeEmptyAssignment is for the consumer protocol, under which librdkafka reports only an assignment that has changed.
func (m *Member) noticeEmptyAssignment(ctx context.Context, group *Group) {
	identity, err := m.handle.Identity()
	if err != nil || len(m.owned) > 0 || len(m.subscription()) == 0 {
		return
	}
	membership, err := group.Membership(ctx)
	m.note(err) // it is asked again
	if membership.Stable() && slices.ContainsFunc(membership.Members, func(p Participant) bool { return p.ID == identity.MemberID && len(p.Assigned) == 0 }) {
		m.heard = true
		m.assignedTo.Store(&identity.MemberID)
		m.owner.Assign(nil)
	}
}

func (m *Member) serve(e rdkafka.Event) error {
	if e.Assigned || e.Revoked {
		return m.rebalance(e)
	}
	err := classify(e.Err)
	if record.IsTransient(err) {
		m.log.Debug(e.Err.Error())
		return nil
	}
	return err
}

func (m *Member) rebalance(e rdkafka.Event) error {
	m.rebalances.Add(1)
	lost := m.handle.AssignmentLost()
	identity, err := m.handle.Identity()
	if was := m.assignedTo.Load(); was != nil && *was != identity.MemberID || err != nil {
		// A static member that is thrown out while it rejoins gets a new id, and
		// librdkafka takes no notice. Others may have had its partitions meanwhile.
		m.renamed.Store(time.Now().Unix())
		m.owner.Revoke(m.owned, true)
		m.heard = false
	}
	m.heard = e.Assigned || m.heard && !lost
	var changed []Partition
	for _, p := range e.Partitions {
		changed = append(changed, Partition{p.Topic, p.Partition})
	}
	if e.Assigned {
		m.assignedTo.Store(&identity.MemberID)
		m.owned = append(m.owned, changed...)
		topics := m.subscription()
		m.owner.Assign(slices.DeleteFunc(slices.Clone(m.owned), func(p Partition) bool { return !p.isOf(topics) }))
	} else {
		m.owner.Revoke(changed, lost)
		revoked := SetOf(changed)
		m.owned = slices.DeleteFunc(m.owned, func(p Partition) bool { return revoked[p] })
	}
	return errors.Join(err, m.handle.EndRebalance(e))
}

// explainProtocol is for a group that has members with the other protocol. Apache Kafka cannot convert
// one whose members have sent cooperative-sticky's own data, and then denies that it exists.
func explainProtocol(err error) error {
	if !hasCode(err, ck.ErrGroupIDNotFound, ck.ErrInconsistentGroupProtocol) {
		return err
	}
	return fmt.Errorf("the brokers do not admit this instance beside members with another group.protocol or assignor: "+
		"stop all instances of the old version before you start a new one: %w", err)
}

// explainFence tells a twin from a static member's own former self. A request
// that was queued under its old id is fenced by its new one, which librdkafka
// takes as fatal; a new client mends that.
func (m *Member) explainFence(err error) error {
	if !hasCode(err, ck.ErrFencedInstanceID) {
		return err
	}
	identity, unknown := m.handle.Identity()
	if was := m.assignedTo.Load(); unknown == nil && was != nil && *was != identity.MemberID || time.Since(time.Unix(m.renamed.Load(), 0)) < time.Minute {
		return fmt.Errorf("%w: %w", ErrBroken, err)
	}
	return err
}

// Close leaves the group, once Run and any commit have returned.
func (m *Member) Close() {
	m.close(func() {
		// A cooperative member without partitions closes without a word, and the
		// next rebalance waits out its session. Unsubscribing makes it leave.
		if !m.static {
			m.note(m.handle.Unsubscribe())
		}
		// A group that closes waits for the answer to only one rebalance. If it ends
		// while another is being answered, librdkafka never returns from that call.
		serve := func(e rdkafka.Event) { m.note(m.serve(e)) }
		for m.handle.HasEvents() {
			serve(m.handle.Poll(0))
		}
		m.note(m.handle.Close(serve))
	})
}
