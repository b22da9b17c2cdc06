package topology

import (
	"regexp"
	"testing"
)

// withPattern has the source s stand for all topics whose names begin with it.
func withPattern(text string) *Topology {
	t := app(text)
	t.Nodes[0].Inputs[0].Pattern = regexp.MustCompile(`^s\d*$`)
	t.Nodes[0].SeparatePatterns()
	return t
}

func TestOnlyAVersionWithThePatternMayRunBesideOneThatHasFoundATopic(t *testing.T) {
	for _, test := range []struct {
		before *Topology
		want   string
	}{{withPattern("s > W"), ""}, {app("s > W"), otherWays}} {
		c := after(t)
		c.run(test.before.Place(c.counts))
		c.counts["s2"] = 2
		next := withPattern("s > W").Place(c.counts)
		equal(t, "the sources", len(next.Nodes[0].Inputs), 2)
		says(t, "Join", next.Join(c.stored(), Members{}), test.want)
	}
}
