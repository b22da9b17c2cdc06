package topology

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/goka/goka/internal/record"
)

// A graph's task reads one topic that a pattern has found. In an app's [Layout] each such
// topic is a source like any other, so the app is laid out anew when one comes or goes.

// CompilePattern returns an expression that only whole names match.
func CompilePattern(pattern string) (*regexp.Regexp, error) {
	return regexp.Compile(`^(?:` + pattern + `)$`)
}

// OutputPatternTexts returns the patterns as they were written.
func (n *Node) OutputPatternTexts() (texts []string) {
	for _, pattern := range n.Patterns {
		texts = append(texts, strings.TrimSuffix(strings.TrimPrefix(pattern.String(), "^(?:"), ")$"))
	}
	return texts
}

// SeparatePatterns leaves only the inputs with a name among the node's Inputs.
func (n *Node) SeparatePatterns() {
	n.InputPatterns = slices.DeleteFunc(slices.Clone(n.Inputs), func(in Input) bool { return in.Pattern == nil })
	n.Inputs = slices.DeleteFunc(n.Inputs, func(in Input) bool { return in.Pattern != nil })
}

// CheckPatterns refuses an input pattern that matches an output or a lookup.
func (t *Topology) CheckPatterns() error {
	for _, in := range t.Nodes[0].InputPatterns {
		for _, n := range t.Nodes {
			for _, name := range Names(slices.Concat(n.Outputs, n.Lookups)...) {
				if in.Pattern.MatchString(name) && !t.isOfApp(name) {
					return fmt.Errorf("topic %s is an output or a lookup, and also matches the input %q", name, in.Name)
				}
			}
		}
	}
	return nil
}

// ownEnding is what follows the app's name in a topic of its own.
var ownEnding = regexp.MustCompile(`^(tasks|.+\.(table|in|left|right|requests|answers))$`)

// isOfApp goes by the form of a name too, so that it knows the topics of stages that only earlier or later versions have.
func (t *Topology) isOfApp(topic string) bool {
	ending, named := strings.CutPrefix(topic, t.Group+".")
	return t.IsApp() && named && (ownEnding.MatchString(ending) || slices.Contains(t.OwnTopics(), topic))
}

// Match is [Node.Match] for the graph, or for an app's sources. An app's own topics match no pattern.
func (t *Topology) Match(topic string) (_ Input, matches bool) {
	in, matches := t.Nodes[0].Match(topic)
	return in, matches && !t.isOfApp(topic)
}

// MayChoose reports whether an app may write to a topic that is chosen at run time. One that it reads by pattern would feed itself.
func (t *Topology) MayChoose(topic string) bool {
	_, read := t.Nodes[0].Match(topic)
	return !read && !t.isOfApp(topic)
}

// Unread returns one of some topics that an app would read if it were laid out anew, or "".
func (l *Layout) Unread(topics []string) string {
	for _, name := range topics {
		if _, read := l.places[name]; read {
			continue
		}
		if _, matches := l.Match(name); matches {
			return name
		}
	}
	return ""
}

// AwaitsMatches reports whether an app's timers, or the stream of a join with a table, must wait for all topics that its patterns match.
func (t *Topology) AwaitsMatches() bool {
	l := t.Place(nil)
	for in := range l.inputs() {
		if in.Pattern != nil && (in.Wiring.leadsToTimers || l.feedsJoinedTable(in)) {
			return true
		}
	}
	return false
}

// addMatches gives an app a source for each topic that matches, with the pattern's edges. Where no topics are known, a pattern stands for itself.
func (l *Layout) addMatches() {
	var found []Input
	for _, name := range slices.Sorted(maps.Keys(l.existing)) {
		if in, matches := l.Match(name); matches && l.existing[name] > 0 {
			found = append(found, in)
		}
	}
	sources := l.Nodes[0]
	if l.existing == nil {
		found = sources.InputPatterns
	}
	for _, pattern := range sources.InputPatterns {
		var topics []string
		for _, in := range found {
			if in.Pattern == pattern.Pattern {
				in.Takes.Reads = fmt.Sprintf("pattern %x", uint32(record.IDOf(pattern.Name)))
				topics, sources.Inputs = append(topics, in.Name), append(sources.Inputs, in)
			}
		}
		for in := range l.inputs() {
			in.replaceSender(pattern.Name, topics)
		}
	}
}

// replaceSender has the inlet keep its inbox while no topic matches.
func (in *Input) replaceSender(pattern string, topics []string) {
	i := slices.IndexFunc(in.Takes.Edges, func(e Edge) bool { return e.From == pattern })
	if i < 0 {
		return
	}
	edges := slices.Repeat(in.Takes.Edges[i:i+1], len(topics))
	for j, name := range topics {
		edges[j].From = name
	}
	in.Takes.Edges, in.Wiring.HasTrips = slices.Concat(in.Takes.Edges[:i], edges, in.Takes.Edges[i+1:]), true
}

// isAwaited reports whether a new sender was found by a pattern which the running version has too, with the same route to an inlet.
// That version's watermarks stand still from the moment that the topic exists, so the two may run side by side.
func (d deploy) isAwaited(sender, inlet string) bool {
	is := d.is[sender]
	for _, was := range d.latest {
		if is.table == "" && is.reads != "" && was.reads == is.reads && was.sends[inlet] == is.sends[inlet] {
			return d.latest[sender].stage == ""
		}
	}
	return false
}
