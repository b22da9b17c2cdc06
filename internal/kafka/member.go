package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/record"
)

// A Member takes part in a consumer group and commits its offsets. It fetches
// nothing. That is left to a [Fetcher], so a rebalance costs the partitions
// that stay neither time nor prefetched messages, and no handler can be slow
// enough to lose the group.
type Member struct {
	client
	handle     *ck.Consumer
	owned      []Partition            // touched only inside Poll and Close
	assignedTo atomic.Pointer[string] // the member id that owned was given to
	renamed    atomic.Int64           // when that last changed, in Unix seconds
	leaves     bool                   // a static member keeps its place when it closes
}

// An Owner is told which partitions are its own. The group waits for its methods.
type Owner interface {
	// Assign is given all of them, also those that it has already.
	Assign([]Partition)

	// Revoke must not return while a commit for the partitions is under way:
	// librdkafka could send it later, as a member that no longer owns them. If
	// lost is set, they may have a new owner already.
	Revoke(partitions []Partition, lost bool)
}

// NewMember returns a member that has not joined yet.
func NewMember(cfg config.Config, group string) (*Member, error) {
	own := ck.ConfigMap{"group.id": group, "enable.auto.commit": false, "enable.auto.offset.store": false}
	own["isolation.level"] = "read_uncommitted" // only for Committed, since nothing is fetched
	// Only a revoke keeps us from polling. This is also how long a join that is
	// never answered holds the member up, which the default makes five minutes.
	session := integer(cmp.Or(cfg.Properties["session.timeout.ms"], "45000"))
	own["max.poll.interval.ms"] = max(session, int(min(cfg.ShutdownTimeout+cfg.ShutdownTimeout/2, 24*time.Hour).Milliseconds()))
	if keyword(cfg.Properties["group.protocol"]) != "consumer" {
		own["group.protocol"] = "classic"
		own["partition.assignment.strategy"] = "cooperative-sticky"
		own["heartbeat.interval.ms"] = 500 // members learn of a rebalance only by heartbeat
	}
	m := &Member{leaves: cfg.Properties["group.instance.id"] == ""}
	var err error
	m.handle, err = open(&m.client, cfg, member, own, ck.NewConsumer)
	return m, err
}

// Run joins the group and serves its rebalances, until ctx ends or the group
// cannot be joined.
func (m *Member) Run(ctx context.Context, topics []string, owner Owner) error {
	return m.use(func() error {
		var failure error
		// The binding drops the callback's error, and runs it inside Poll.
		err := m.handle.SubscribeTopics(topics, func(_ *ck.Consumer, event ck.Event) error {
			failure = errors.Join(failure, m.rebalance(event, owner))
			return nil
		})
		for err == nil && failure == nil && ctx.Err() == nil {
			if e, ok := m.handle.Poll(100).(ck.Error); ok {
				if err = classify(e); record.IsTransient(err) {
					m.log.Debug(e.Error())
					err = nil
				}
			}
		}
		if err = errors.Join(err, failure); err != nil {
			return fmt.Errorf("group membership: %w", m.explainFence(err))
		}
		return nil
	})
}

// rebalance always ends with an empty assign call. Without any, the binding
// would start to fetch.
func (m *Member) rebalance(event ck.Event, owner Owner) error {
	eager, lost := m.handle.GetRebalanceProtocol() == "EAGER", m.handle.AssignmentLost()
	_, id, err := m.describeSelf()
	if was := m.assignedTo.Load(); was != nil && *was != id || err != nil {
		// A static member that is thrown out while it rejoins gets a new id, and
		// librdkafka takes no notice. Others may have had its partitions meanwhile.
		m.renamed.Store(time.Now().Unix())
		owner.Revoke(m.owned, true)
	}
	switch e := event.(type) {
	case ck.AssignedPartitions:
		m.assignedTo.Store(&id)
		m.owned = append(m.owned, partitionsOf(e.Partitions)...)
		owner.Assign(m.owned)
		if eager {
			return errors.Join(err, m.handle.Assign(nil))
		}
		return errors.Join(err, m.handle.IncrementalAssign(nil))
	case ck.RevokedPartitions:
		revoked := partitionsOf(e.Partitions)
		owner.Revoke(revoked, lost)
		m.owned = slices.DeleteFunc(m.owned, func(p Partition) bool { return slices.Contains(revoked, p) })
		if eager {
			return errors.Join(err, m.handle.Unassign())
		}
		return errors.Join(err, m.handle.IncrementalUnassign(nil))
	}
	return err
}

// explainFence tells a twin from a static member's own former self. A request
// that was queued under its old id is fenced by its new one, which librdkafka
// takes as fatal; a new client mends that.
func (m *Member) explainFence(err error) error {
	if !hasCode(err, ck.ErrFencedInstanceID) {
		return err
	}
	_, id, _ := m.describeSelf() // without an id it counts as unchanged
	if was := m.assignedTo.Load(); id != "" && was != nil && *was != id || time.Since(time.Unix(m.renamed.Load(), 0)) < time.Minute {
		return fmt.Errorf("%w: %w", ErrBroken, err)
	}
	return err
}

// describeSelf returns the member's identity, and the part of it that outlasts
// generations. That is cut from librdkafka's serialized form, since nothing public
// tells a client its member id: the binding wraps neither rd_kafka_memberid nor the
// handle that it takes, the statistics leave it out, and a description of the group
// cannot say which dynamic member we are, nor that our client has dropped its id.
// Were the form to change, every generation would count as a new member, which is slow but safe.
func (m *Member) describeSelf() (identity *ck.ConsumerGroupMetadata, id string, err error) {
	if identity, err = m.handle.GetConsumerGroupMetadata(); err != nil {
		return nil, "", err
	}
	const magic, generationBytes = "CGMDv2:", 4
	id = fmt.Sprintf("%s", *identity)
	if _, rest, known := strings.Cut(id, magic); known && len(rest) > generationBytes {
		id = rest[generationBytes:]
	}
	return identity, id, nil
}

func partitionsOf(list []ck.TopicPartition) []Partition {
	partitions := make([]Partition, len(list))
	for i, p := range list {
		partitions[i] = Partition{*p.Topic, p.Partition}
	}
	return partitions
}

// Close leaves the group, once Run and any commit have returned.
func (m *Member) Close() {
	m.close(func() {
		// A cooperative member without partitions closes without a word, and the
		// next rebalance waits out its session. Unsubscribing makes it leave.
		if m.leaves {
			if err := m.handle.Unsubscribe(); err != nil {
				m.log.Debug(err.Error())
			}
		}
		if err := m.handle.Close(); err != nil {
			m.log.Debug(err.Error()) // the fatal error that Run has reported
		}
	})
}
