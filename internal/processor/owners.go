package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/replica"
	"github.com/goka/goka/internal/topology"
)

// A task commits its instance's address before it handles a message. That commit outlives
// the ownership, so it counts only while its member is in the group, and has not lost the partition.

// maxDirectoryAge is also for how long an instance that was thrown out can take itself for an owner.
const maxDirectoryAge = 500 * time.Millisecond

// ErrNoOwner is wrapped by the error of asking for the owner of a key that has none.
var ErrNoOwner = errors.New("no instance is known to run it now")

// A directory has the owners of the partitions that the group subscribes to.
type directory map[kafka.Partition]record.Owner

// Owner returns the address of the instance that runs a key's partition, and whether that is this one.
func (p *Processor) Owner(ctx context.Context, table topology.Topic, key string) (address string, local bool, err error) {
	s := p.current.Load()
	n, err := p.ownerOf(table.Name)
	switch {
	case err != nil:
	case p.cfg.Advertise == "":
		err = errors.New("the processor needs the option WithAdvertise")
	case s == nil:
		err = replica.ErrNotRunning
	case !s.opened.Load():
		err = fmt.Errorf("%w, since the processor is still starting", ErrNoOwner)
	default:
		address, local, err = s.ownerOfKey(ctx, n, key)
	}
	if err != nil {
		err = fmt.Errorf("find the owner of key %.100q of table %s: %w", key, table.Name, err)
	}
	return address, local, err
}

func (s *session) ownerOfKey(ctx context.Context, n *topology.Node, key string) (address string, local bool, err error) {
	d, err := s.directory.since(ctx, time.Now().Add(-maxDirectoryAge), s.readDirectory)
	if err != nil {
		return "", false, cmp.Or(ctx.Err(), fmt.Errorf("%w: %s", ErrNoOwner, s.cfg.Errors.Text(err)))
	}
	number, _ := placingInput(n).Partitioner.Partition([]byte(key), s.topics.described[n.Table.Name].Partitions)
	partition := kafka.Partition{Topic: s.layout.Subscription()[0], Number: number}
	s.mu.Lock()
	w := s.workers[partition]
	runsHere := w != nil && w.owner && w.running.Load()
	s.mu.Unlock()

	why := ""
	switch owner, known := d[partition]; {
	case !known || owner.Member == s.member.ID() && !runsHere:
	case owner.Member == s.member.ID():
		return owner.Address, true, nil
	case owner.Address == s.cfg.Advertise:
		why = ", since a member with this instance's address has it: either that is its former run, or two instances have the same WithAdvertise"
	default:
		return owner.Address, false, nil
	}
	return "", false, fmt.Errorf("partition %d: %w%s", number, ErrNoOwner, why)
}

func (s *session) readDirectory() (directory, error) {
	group := kafka.NewGroup(s.topology.Group, s.admin)
	commits, err := group.LatestCommits(s.ctx)
	if err != nil {
		return nil, err
	}
	membership, err := group.Membership(s.ctx)
	if err != nil {
		return nil, err
	}
	signed := s.first().InputNames()
	if s.topology.IsApp() {
		signed = s.tasksTopic()
	}
	d := directory{}
	d.addOwners(s.layout.Subscription()[0], slices.DeleteFunc(commits, func(c record.Commit) bool { return !slices.Contains(signed, c.Topic) }), membership)
	return d, nil
}

// addOwners goes by the highest epoch, since during a deploy not all instances commit the same inputs.
func (d directory) addOwners(topic string, commits []record.Commit, membership kafka.Membership) {
	latest := map[int32]record.Metadata{}
	for _, c := range commits {
		if m, _, _ := record.ParseMetadata(c.Metadata); m.Epoch > latest[c.Partition].Epoch { // a task reports what cannot be read
			latest[c.Partition] = m
		}
	}
	for number, m := range latest {
		if partition := (kafka.Partition{Topic: topic, Number: number}); membership.MayHave(m.Owner.Member, partition) {
			d[partition] = m.Owner
		}
	}
}
