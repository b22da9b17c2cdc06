package kafka

import (
	"context"
	"slices"
	"time"

	"github.com/goka/goka/internal/wait"
)

// Under the classic protocol, Apache Kafka gives a static member that comes back its former
// assignment without a rebalance, even if its subscription has changed or a topic has grown.

// handoverTime is how long a partition may be without a member, between the two rounds of a cooperative rebalance.
const handoverTime = time.Second

// RenewStaleAssignment waits for a static member's first assignment. If that does not fit the
// subscription, it has the group rebalance. It must run beside [Member.Run], and returns at once for other members.
func (m *Member) RenewStaleAssignment(ctx context.Context, group *Group) error {
	if !m.static || !m.classic {
		return nil
	}
	_ = wait.Until(ctx, func() bool { return m.ID() != "" }) // the requests below fail if ctx has ended
	served := m.rebalances.Load()
	stale := m.isStale(ctx, group) && wait.Sleep(ctx, handoverTime) == nil && m.isStale(ctx, group)
	if !stale || m.rebalances.Load() != served {
		return nil
	}
	group.admin.outage.Log.Info("joining the group anew, since the assignment that it has kept does not fit the inputs")
	return m.rejoin()
}

// isStale reports whether the member has a topic that it does not subscribe to, or no member has a partition that it does subscribe to.
func (m *Member) isStale(ctx context.Context, group *Group) bool {
	topics := m.subscription()
	var membership Membership
	var described map[string]Topic
	err := group.admin.Persist(ctx, func() (err error) {
		if membership, err = group.Membership(ctx); err == nil {
			described, err = group.admin.Describe(ctx, topics...)
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		group.admin.outage.Log.Warn("cannot see the group's assignment, so an input that this version adds may wait for the next rebalance", "error", err)
	}
	if err != nil || !membership.Stable() {
		return false
	}
	var assigned []Partition
	for _, member := range membership.Members {
		if member.ID == m.ID() && slices.ContainsFunc(member.Assigned, func(p Partition) bool { return !p.isOf(topics) }) {
			return true
		}
		assigned = append(assigned, member.Assigned...)
	}
	hasMember := SetOf(assigned)
	return slices.ContainsFunc(topics, func(name string) bool {
		return slices.ContainsFunc(described[name].Numbers(), func(number int32) bool { return !hasMember[Partition{name, number}] })
	})
}

// rejoin leaves the group and joins as a new member. librdkafka has no other way to ask for a rebalance.
func (m *Member) rejoin() error {
	m.subscribing.Lock()
	defer m.subscribing.Unlock()
	return m.use(func() error {
		if err := m.handle.Unsubscribe(); err != nil || len(m.topics) == 0 {
			return err
		}
		return m.handle.Subscribe(m.topics)
	})
}
