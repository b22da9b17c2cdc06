package flow

import (
	"bytes"
	"slices"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
)

// Top is a stage that keeps the first n rows of each group, in order, under the group's key. Of rows that
// rank equal, the one with the lower key comes first. When a leader falls, moves or is deleted, the next row takes its place.
//
// A group may have any number of rows, and is deleted with its last. Later steps are told only when its leaders change.
func Top[T any](name string, t *Table[T], groupOf func(key string, row T) string, n int, by Ranking[T]) *Table[[]goka.Entry[T]] {
	t.outlet.needs(groupOf)
	c := formatOf[[]goka.Entry[T]](topRowsCodec[T](t.outlet.format))
	return tableOf[[]goka.Entry[T]](top(name, t.outlet, erase(groupOf), newPodium(t.outlet, name, n, by.ranking), c))
}

func top(name string, rows *outlet, groupOf func(string, any) string, p podium, c *format) result {
	groups := newStage(rows.app, name, "Top", p.String(), c.description)
	groups.gathers, groups.combines = true, true
	contenders := rows.withRanks(p.ranking, groups)
	changes := groups.addInlet("in", &format{description: describeChanges(contenders.format)})
	rememberRows(groups, contenders.withKeys(groupOf, groups), changes)

	out, followers := groups.result(c, changes), groups.keepMap("followers")
	changes.bind(func(f *frame.Frame, m message) {
		moved, err := parseChange(m.encoded)
		first, ok := parseState(f, parseLeaders)
		if !decoded(f, err) || !ok {
			return
		}
		g := standings{podium: p, leaders: first}
		followers.change(f, func(c collections.Collection) {
			g.followers = c
			decoded(f, g.apply(moved))
		})
		if g.leadersMoved && f.Err == nil {
			out.setLeaders(f, g.leaders)
		}
	})
	return out
}

// withRanks gives each row the bytes of a [contender]. It keeps its value, from which its group is yet to be worked out.
func (o *outlet) withRanks(r ranking, s *stage) *outlet {
	out := &outlet{provenance: o.provenance, format: &format{description: "ranks with " + o.format.description}}
	table := s.table()
	o.then(func(f *frame.Frame, m message) {
		row, ok := m.bytesIn(f, o.format, table)
		if !ok {
			return
		}
		if !m.deleted {
			m.payload = payload{value: m.value, encoded: contender{r.rank(m.value), []byte(m.key), row}.encode(), format: out.format}
		}
		out.push(f, m)
	})
	return out
}

// Standings are all rows of a group, while a change is handled. The leaders are the group's
// value, and the followers lie in a map, in order. So only the first follower is ever searched for.
//
// Invariant: each follower comes after all leaders, and the podium has no room for it. A row that was added
// is in just one of the two, under its own key, so no follower is read to be changed.
type standings struct {
	podium
	leaders      leaders
	followers    collections.Collection
	leadersMoved bool
}

// position is a follower's key in the map.
func (c contender) position() string { return string(c.rank) + string(c.tiebreak) }

func (g *standings) apply(moved change) error {
	var last contender // a row that comes no later than this one comes before all followers
	if len(g.leaders) > 0 {
		last = g.leaders[len(g.leaders)-1]
	}
	if moved.before != nil {
		before, err := parseContender(moved.before)
		if err != nil {
			return err
		}
		g.remove(before)
	}
	if moved.after != nil {
		after, err := parseContender(moved.after)
		if err != nil {
			return err
		}
		g.add(after, last)
	}
	return g.settle()
}

func (g *standings) remove(c contender) {
	if i, found := slices.BinarySearchFunc(g.leaders, c, contender.compare); found {
		g.leaders, g.leadersMoved = slices.Delete(g.leaders, i, i+1), true
	} else {
		g.followers.DeleteKnown(c.position())
	}
}

func (g *standings) add(c, last contender) {
	if g.followers.Empty() || c.position() <= last.position() || g.ties && bytes.Equal(c.rank, last.rank) {
		g.leaders, g.leadersMoved = g.leaders.with(c), true
	} else {
		g.followers.PutNew(c.position(), c.encode())
	}
}

// settle moves rows between the leaders and the followers until the podium is just full.
func (g *standings) settle() error {
	kept, others := g.cut(g.leaders)
	for _, c := range others {
		g.followers.PutNew(c.position(), c.encode())
	}
	g.leaders, g.leadersMoved = kept, g.leadersMoved || len(others) > 0
	if len(kept) >= g.places && (!g.ties || !g.leadersMoved) { // ties wait among the followers if a deploy has added WithTies
		return nil
	}
	for position, data := range g.followers.Scan(collections.All, false) {
		next, err := parseContender(data)
		if err != nil || !g.hasRoom(g.leaders, next) || len(g.leaders) > maxLeaders {
			return err
		}
		g.leaders, g.leadersMoved = g.leaders.with(next), true
		g.followers.DeleteKnown(position)
	}
	return nil
}
