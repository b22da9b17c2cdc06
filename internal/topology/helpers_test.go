package topology

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// app builds one from edges, as in "s > A, A keyby B". Sources have small letters and stages capitals. One that begins with W has windows.
// "A:keeps=x" and "A:reads=x" change a stage, and "allow A" is AllowChange.
func app(text string) *Topology {
	t := &Topology{Group: "app", Tasks: TasksTopic("app"), Nodes: []*Node{{Stage: "sources"}}}
	isSource := func(name string) bool { return name == strings.ToLower(name) }
	stage := func(name string) *Node {
		if n := t.Owner(name + ".table"); n != nil {
			return n
		}
		n := &Node{Stage: name, Table: &Topic{Name: name + ".table"}, Keeps: "counts"}
		n.Inputs = []Input{{Topic: Topic{Name: name}, Kind: Inlet, Takes: Takes{Reads: "strings"}}}
		if name[0] == 'W' {
			n.Gathers, n.Time.Ordered, n.OnTimer = true, true, func(*frame.Frame) error { return nil }
		}
		t.Nodes = append(t.Nodes, n)
		return n
	}
	for clause := range strings.SplitSeq(text, ",") {
		words := strings.Fields(clause)
		if name, keeps, found := strings.Cut(words[0], ":keeps="); found {
			stage(name).Keeps = keeps
		} else if name, reads, found := strings.Cut(words[0], ":reads="); found {
			stage(name).Inputs[0].Takes.Reads = reads
		} else if words[0] == "allow" {
			t.Changeable = append(t.Changeable, words[1])
		} else {
			from, step, takes := words[0], words[1], &stage(words[2]).Inputs[0].Takes
			e := Edge{From: from, FansOut: step == "flatmap", Unchained: step == "unchain"}
			if step == "keyby" {
				e.Key = NewKey
			} else if isSource(from) || step == "process" {
				e.Key = UnknownKey
			}
			if sources := t.Nodes[0]; isSource(from) && !slices.Contains(sources.InputNames(), from) {
				sources.Inputs = append(sources.Inputs, Input{Topic: Topic{Name: from}})
			}
			takes.Edges, takes.Rows = append(takes.Edges, e), takes.Rows || step == "rows"
		}
	}
	return t
}

// A cluster has an app's topics and commits. Each log that has been read ends at end.
type cluster struct {
	t       *testing.T
	counts  map[string]int32
	commits map[partition]record.Commit
	end     int64
}

// after returns a cluster on which some versions have run, one after the other, until they had no lag.
func after(t *testing.T, versions ...string) *cluster {
	t.Helper()
	c := &cluster{t: t, counts: map[string]int32{"s": 2, "r": 2}, commits: map[partition]record.Commit{}, end: 10}
	for _, text := range versions {
		c.run(c.start(text))
	}
	return c
}

func (c *cluster) clone() *cluster {
	return &cluster{c.t, maps.Clone(c.counts), maps.Clone(c.commits), c.end}
}

func (c *cluster) stored() Stored {
	return Parse(slices.SortedFunc(maps.Values(c.commits), func(a, b record.Commit) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	}))
}

func (c *cluster) commit(commits ...record.Commit) {
	for _, commit := range commits {
		c.commits[partition{commit.Topic, commit.Partition}] = commit
	}
}

func (c *cluster) set(topic string, number int32, m record.Metadata) {
	c.commit(record.Commit{Topic: topic, Partition: number, Offset: m.Offset, Metadata: m.Encode()})
}

func (c *cluster) meta(topic string, number int32) record.Metadata {
	return c.stored().at[partition{topic, number}].meta
}

// moveByHand sets offsets as Kafka's own tool does.
func (c *cluster) moveByHand(offset int64, topics ...string) {
	for _, topic := range topics {
		for number := range c.counts[topic] {
			c.commit(record.Commit{Topic: topic, Partition: number, Offset: offset})
		}
	}
}

func (c *cluster) deleteTopics(topics ...string) {
	maps.DeleteFunc(c.counts, func(topic string, _ int32) bool { return slices.Contains(topics, topic) })
	maps.DeleteFunc(c.commits, func(p partition, _ record.Commit) bool { return slices.Contains(topics, p.topic) })
}

// check returns the reason for which CheckDeploy refuses a version, or "".
func (c *cluster) check(text string) string {
	_, refusal := app(text).Place(c.counts).CheckDeploy(c.stored())
	return reasonOf(refusal)
}

func reasonOf(r *Refusal) string {
	if r == nil {
		return ""
	}
	return r.Topic + " " + r.Reason
}

// place creates a version's topics.
func (c *cluster) place(text string) *Layout {
	l := app(text).Place(maps.Clone(c.counts))
	c.counts[l.Tasks] = l.Count
	for _, n := range l.Nodes[1:] {
		for _, own := range append(n.InputNames(), n.Table.Name) {
			c.counts[own] = l.Partitions(n)
		}
	}
	return app(text).Place(maps.Clone(c.counts))
}

func (c *cluster) admit(l *Layout) (due []record.Commit, refused string) {
	logs := map[string][]record.Log{}
	for _, inbox := range l.Inboxes(c.stored()) {
		if _, used := c.commits[partition{inbox, 0}]; used {
			logs[inbox] = slices.Repeat([]record.Log{{End: c.end}}, int(c.counts[inbox]))
		}
	}
	due, refusal := l.Admit(c.stored(), logs)
	return due, reasonOf(refusal)
}

// start is that of an instance which finds the group empty. It has yet to run a task.
func (c *cluster) start(text string) *Layout {
	c.t.Helper()
	says(c.t, "the check of "+text, c.check(text), "")
	l := c.place(text)
	due, refused := c.admit(l)
	says(c.t, "the admission of "+text, refused, "")
	c.commit(due...)
	return l
}

// join says what keeps an instance from running beside others.
func (c *cluster) join(text string) string { return c.place(text).Join(c.stored(), Members{}) }

// run commits some tasks, or else all, at the ends of their logs.
func (c *cluster) run(l *Layout, numbers ...int32) {
	for number := range l.Count {
		if len(numbers) > 0 && !slices.Contains(numbers, number) {
			continue
		}
		task, epoch := l.Task(number), c.meta(l.Tasks, number).Epoch+1
		for _, feed := range task.Feeds() {
			m := record.Metadata{Offset: c.end, Epoch: epoch}
			task.Parts[feed.Part].Describe(feed.Input, &m)
			c.set(feed.Name, feed.Partition, m)
		}
		for _, part := range task.Tables() {
			m := record.Metadata{Epoch: epoch, Partitions: part.Partitions}
			part.Describe(nil, &m)
			c.set(part.Table.Name, number, m)
		}
		m := record.Metadata{Epoch: epoch}
		l.DescribeTasks(&m)
		c.set(l.Tasks, number, m)
	}
}

// runVersion1 commits as the release does in which each stage is a graph, with an inbox. It leaves five messages in each.
func (c *cluster) runVersion1(text string) {
	for _, n := range app(text).Place(nil).Nodes {
		for _, in := range n.Inputs {
			m := record.Metadata{Offset: c.end - 5, Stage: record.Stage{Name: n.Stage}}
			for _, send := range in.Wiring.Sends {
				m.Stage.Feeds += " " + send.To
			}
			if n.Table != nil {
				m.Stage.Table, m.Stage.Keeps, m.Stage.Reads = n.Table.Name, n.Keeps, in.Takes.Reads
				m.Epoch, m.Watermark, m.Tail, m.TableID, m.Partitions = 7, 1000, record.Position{Offset: 3}, "id", 2
				c.counts[in.Name], c.counts[n.Table.Name] = 2, 2
			}
			c.set(in.Name, 0, m)
			c.set(in.Name, 1, m)
		}
	}
}

func (c *cluster) displaces(l *Layout, number int32) bool {
	commits := l.Task(number).Commits()
	for i, commit := range commits {
		commits[i].Metadata = c.commits[partition{commit.Topic, commit.Partition}].Metadata
	}
	return l.Task(number).Displaced(commits)
}

// says wants a text to contain some words, or to be empty if those are.
func says(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) || want == "" && got != "" {
		t.Errorf("%s says %q, want %q", what, got, want)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
