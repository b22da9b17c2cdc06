// Package topology is a validated graph or app with its types erased. It does no I/O.
//
// A [Topology] is what the program says: nodes, and the edges between them. A [Layout] is that on
// the topics which the brokers have. It knows which edges need a trip through Kafka, holds the
// version against the one that has committed, and gives each [Task] its part.
package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/goka/goka/internal/record"
)

// A Topology is all that a processor needs to know of a graph or an app.
type Topology struct {
	Group string

	// A graph has one node. In an app the first reads all sources, and each stage comes after those that can hand it events.
	Nodes []*Node

	// Tasks is the topic that an app's group subscribes to, whatever stages it has. It is empty for a graph.
	Tasks string
	// Changeable names the stages that may differ from what they have stored.
	Changeable []string
}

// NewApp returns the topology of an app, or says why its topics do not go together.
func NewApp(name string, nodes []*Node, changeable []string) (*Topology, error) {
	t := &Topology{Group: name, Nodes: nodes, Tasks: TasksTopic(name), Changeable: changeable}
	if err := cmp.Or(t.checkRoles(), t.checkNames(), t.CheckPatterns()); err != nil {
		return nil, err
	}
	return t, t.checkCommitSizes()
}

// IsApp reports whether it is made of stages.
func (t *Topology) IsApp() bool { return t.Tasks != "" }

// Mode returns the one that was asked for. If none was, it has transactions only where results would be wrong
// without them. That includes every app, whose tables must change together.
func (t *Topology) Mode(asked record.Mode) record.Mode {
	if t.IsApp() || asked == "" && len(t.Nodes[0].ReplayHazards()) > 0 {
		return record.ExactlyOnce
	}
	return cmp.Or(asked, record.AtLeastOnce)
}

// Subscription returns the topics that the group subscribes to. With a table that is one topic, and the owner of
// its partition N reads partition N of the inputs. So any assignor keeps them together, and a deploy may change them.
func (t *Topology) Subscription() []string {
	switch graph := t.Nodes[0]; {
	case t.IsApp():
		return []string{t.Tasks}
	case graph.Table != nil:
		return []string{graph.Table.Name}
	default:
		return graph.InputNames()
	}
}

// Owner returns the node that has a table, or nil.
func (t *Topology) Owner(table string) *Node {
	if i := slices.IndexFunc(t.Nodes, func(n *Node) bool { return n.Table != nil && n.Table.Name == table }); i >= 0 {
		return t.Nodes[i]
	}
	return nil
}

// OwnTopics returns all that the processor may create: the tables, the loop, and an app's inboxes and tasks.
func (t *Topology) OwnTopics() (names []string) {
	if t.IsApp() {
		names = append(names, t.Tasks)
	}
	for _, n := range t.Nodes {
		if n.Table != nil {
			names = append(names, n.Table.Name)
		}
		for _, in := range n.Inputs {
			if in.Kind != External {
				names = append(names, in.Name)
			}
		}
	}
	return names
}

// checkRoles refuses a topic that two nodes read, since the group has one offset for it.
func (t *Topology) checkRoles() error {
	readers := map[string]string{}
	for _, n := range t.Nodes {
		read := append(n.InputNames(), Names(n.Copies()...)...)
		if n.Table != nil {
			read = append(read, n.Table.Name)
		}
		for _, topic := range read {
			if other, taken := readers[topic]; taken {
				return fmt.Errorf("topic %s is read by both %s and %s: bring it into the app once, and use that in both places", topic, other, n.Stage)
			}
			readers[topic] = n.Stage
		}
	}
	for _, n := range t.Nodes {
		for _, out := range n.Outputs {
			if owner := t.Owner(out.Name); owner != nil {
				return fmt.Errorf("topic %s is the table of stage %s, and nothing else may write to it", out.Name, owner.Stage)
			}
			readers[out.Name] = cmp.Or(readers[out.Name], n.Stage)
		}
	}
	if user, taken := readers[t.Tasks]; taken {
		return fmt.Errorf("topic %s is the app's own, and %s may not use it", t.Tasks, user)
	}
	return nil
}

// checkNames refuses topics that the brokers would not have side by side, and inlets that commits could not tell apart.
func (t *Topology) checkNames() error {
	all := t.OwnTopics()
	for _, n := range t.Nodes {
		all = slices.Concat(all, n.InputNames(), Names(n.Outputs...), Names(n.Copies()...))
	}
	unified, checksums := map[string]string{}, map[record.InputID]string{}
	for _, name := range all {
		asKafka := strings.ReplaceAll(name, ".", "_")
		if other := unified[asKafka]; other != "" && other != name {
			return fmt.Errorf("it cannot have both topics %s and %s, since Kafka takes '.' and '_' for the same: rename a stage", other, name)
		}
		unified[asKafka] = name
	}
	for _, name := range t.OwnTopics() {
		if other := checksums[record.IDOf(name)]; other != "" {
			return fmt.Errorf("its commits cannot tell %s and %s apart, since their names have one checksum: rename a stage", other, name)
		}
		checksums[record.IDOf(name)] = name
	}
	return nil
}

// maxSends keeps a commit's metadata within the 4 kB that brokers take by default.
const maxSends = 120

func (t *Topology) checkCommitSizes() error {
	for in := range t.Place(nil).inputs() {
		if n := len(in.Wiring.Sends); n > maxSends {
			return fmt.Errorf("%s sends to %d stages, and its commits can name %d", in.Name, n, maxSends)
		}
	}
	return nil
}
