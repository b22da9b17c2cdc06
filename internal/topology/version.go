package topology

import (
	"fmt"
	"hash/crc32"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goka/goka/internal/record"
)

// A version is what an app's commits say of the topology that has made them, by the names of its sources and inlets.
type version map[string]description

// A description is that of one source or inlet. A source has no table and keeps nothing. Its reads names the pattern that has found it, if any.
type description struct {
	stage, table, keeps, reads string
	branch                     uint32
	allowance                  time.Duration
	hasTrips                   bool
	sends                      map[string]Route // by inlet
	ofVersion1                 bool
}

// Describe adds what the commit of a node's table, or of one of its inputs, says of the version.
func (n *Node) Describe(in *Input, m *record.Metadata) {
	m.OfApp, m.Stage = true, record.Stage{Name: n.Stage}
	switch {
	case n.Table == nil:
		m.Sends, m.Version, m.Stage.Reads = in.Wiring.encodeSends(), n.version, in.Takes.Reads
	case in != nil:
		m.Stage.Table = n.Table.Name
	default:
		m.Stage.Table, m.Stage.Keeps, m.NextInput, m.Version = n.Table.Name, n.Keeps, n.afterTable, n.version
		m.LateBy, m.Stage.Allowance = n.LateBy.Milliseconds(), n.Allowance.Milliseconds()
		inlets := make([]record.Inlet, len(n.Inputs))
		for i, in := range n.Inputs {
			was := m.Inlet(in.Name)
			inlets[i] = record.Inlet{
				Name: in.Name, Reads: in.Takes.Reads, Inbox: in.Wiring.HasTrips, Branch: in.Takes.Branch, Sends: in.Wiring.encodeSends(),
				Reached: was.Reached, Idle: was.Idle,
			}
		}
		m.Inlets = inlets
	}
}

// encodeSends gives checksums in place of names, which would not fit a commit.
func (w *Wiring) encodeSends() string {
	var text []byte
	for _, send := range w.Sends {
		text = strconv.AppendUint(append(text, ' ', byte(send.Route)), uint64(record.IDOf(send.To)), 16)
	}
	return strings.TrimSpace(string(text))
}

func (l *Layout) present() version {
	v := version{}
	for name, p := range l.places {
		d := description{stage: p.node.Stage, keeps: p.node.Keeps, reads: p.input.Takes.Reads, branch: p.input.Takes.Branch, hasTrips: p.input.Wiring.HasTrips}
		if p.node.Table != nil {
			d.table, d.allowance = p.node.Table.Name, p.node.Allowance.Truncate(time.Millisecond)
		}
		d.sends = map[string]Route{}
		for _, send := range p.input.Wiring.Sends {
			d.sends[send.To] = send.Route
		}
		v[name] = d
	}
	return v
}

func (l *Layout) checksum() uint32 { return crc32.ChecksumIEEE(fmt.Append(nil, l.Count, l.present())) }

// Stored is what a group has committed.
type Stored struct {
	all []commit
	at  map[partition]commit
}

type partition struct {
	topic  string
	number int32
}

// A commit has empty metadata if that is another program's. What cannot be read is left for its task to report.
type commit struct {
	record.Commit
	meta           record.Metadata
	ours, readable bool
}

// isOwn reports whether an app has made the commit, and nobody has moved it since.
func (c commit) isOwn() bool {
	return c.meta.Offset == c.Offset && (c.meta.OfApp || c.meta.Stage.Name != "")
}

// Parse takes a group's commits.
func Parse(commits []record.Commit) Stored {
	s := Stored{at: make(map[partition]commit, len(commits))}
	for _, c := range commits {
		if c.Offset != record.NoOffset {
			m, ours, err := record.ParseMetadata(c.Metadata)
			s.all = append(s.all, commit{c, m, ours, err == nil})
			s.at[partition{c.Topic, c.Partition}] = s.all[len(s.all)-1]
		}
	}
	return s
}

// ofPartition returns the commits of one partition of each topic.
func (s Stored) ofPartition(number int32) Stored {
	s.all = slices.DeleteFunc(slices.Clone(s.all), func(c commit) bool { return c.Partition != number })
	return s
}

// versionsOf returns those that have last run the tasks in an app's topic. During a deploy there are several.
func (s Stored) versionsOf(tasks string) (versions []uint32) {
	for _, c := range s.all {
		if c.Topic == tasks && c.ours && !slices.Contains(versions, c.meta.Version) {
			versions = append(versions, c.meta.Version)
		}
	}
	return versions
}

// latest leaves out the commits of the sources and stages that all tasks have dropped, as far as those can tell.
func (s Stored) latest(tasks string) Stored {
	if versions := s.versionsOf(tasks); len(versions) > 0 {
		s.all = slices.DeleteFunc(slices.Clone(s.all), func(c commit) bool { return !slices.Contains(versions, c.meta.Version) })
	}
	return s
}

// version returns the stored one. During a deploy there are two, and the one that is not the present counts.
func (s Stored) version(present version) version {
	names := map[string]string{}
	know := func(name string) { names[strconv.FormatUint(uint64(record.IDOf(name)), 16)] = name }
	for name := range present {
		know(name)
	}
	for _, c := range s.all {
		for _, in := range c.meta.Inlets {
			know(in.Name)
		}
	}
	v := version{}
	add := func(name string, d description, sends string) {
		for word := range strings.FieldsSeq(sends) {
			if to := names[word[1:]]; to != "" {
				d.sends[to] = Route(word[0])
			}
		}
		if _, seen := v[name]; !seen || !reflect.DeepEqual(d, present[name]) {
			v[name] = d
		}
	}
	for _, c := range s.all {
		stage := c.meta.Stage
		allowance := time.Duration(stage.Allowance) * time.Millisecond
		for _, in := range c.meta.Inlets {
			add(in.Name, description{stage.Name, stage.Table, stage.Keeps, in.Reads, in.Branch, allowance, in.Inbox, map[string]Route{}, false}, in.Sends)
		}
		tableSpeaks := len(s.at[partition{stage.Table, c.Partition}].meta.Inlets) > 0
		if isSource := stage.Table == ""; stage.Name == "" || !isSource && (tableSpeaks || stage.Keeps == "") {
			continue
		}
		d := description{stage.Name, stage.Table, stage.Keeps, stage.Reads, stage.Branch, allowance, stage.Table != "", map[string]Route{}, stage.Feeds != ""}
		for inbox := range strings.FieldsSeq(stage.Feeds) { // as version 1 has them
			d.sends[inbox] = Trip
		}
		add(c.Topic, d, c.meta.Sends)
	}
	return v
}

func (v version) names() []string { return slices.Sorted(maps.Keys(v)) }

// reach returns some inputs and all that they lead to.
func (v version) reach(from ...string) []string {
	for i := 0; i < len(from); i++ {
		for _, next := range slices.Sorted(maps.Keys(v[from[i]].sends)) {
			if !slices.Contains(from, next) {
				from = append(from, next)
			}
		}
	}
	return from
}
