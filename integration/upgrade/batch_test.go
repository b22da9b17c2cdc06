package upgrade_test

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// The input comes in numbered rounds. The recordings hold the first of them, so what a round has must stay as it is.

const (
	roundLength = 10 * time.Second

	// A tick only moves event time.
	tick = "tick"

	// A deletion is sent as a null value.
	deletion = ""
)

var (
	newYear = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	users   = []string{"ann", "bob", "cy", "di", "ed"}
)

type message struct {
	topic, key, value string
	at                time.Time
}

// prologue is all that the app's first version has handled.
var prologue = []message{{clicks.Name(), "early", "c", newYear}, {clicks.Name(), users[0], "c", newYear}}

func startOf(round int) time.Time { return newYear.Add(time.Duration(round+1) * roundLength) }

// guest names a key with a single click, and no view. Its profile is written in the round before.
func guest(round int) string { return fmt.Sprint("guest-", round) }

// messagesOf returns a round. The first has only rows, so that no click comes before its profile.
func messagesOf(round int) (all []message) {
	add := func(topic, key, value string, offset time.Duration) {
		all = append(all, message{topic, key, value, startOf(round).Add(offset)})
	}
	add(profiles.Name(), guest(round+1), "guest north", 0)
	if round > 0 {
		add(clicks.Name(), guest(round), fmt.Sprint("c", round), 0)
	}
	for i, user := range users {
		offset := time.Duration(i) * time.Millisecond
		if round > 0 {
			add(clicks.Name(), user, fmt.Sprint("c", round), offset)
			add(views.Name(), user, fmt.Sprint("v", round, user[:1]), 3*time.Second+offset)
		}
		// Rows rest for several rounds, so that the end result also depends on what the inboxes held.
		if round == 0 || round%len(users) == i {
			add(profiles.Name(), user, fmt.Sprint(user, " ", round, " ", []string{"north", "south", "west"}[round%3]), offset)
		}
	}
	// Neither side of this order ever changes, so nothing would make up for a lost message of its join.
	add(orders.Name(), fmt.Sprint("lasting-", round), guest(round)+" lasting", 0)
	order := func(n int) string { return fmt.Sprint("order-", n) }
	add(orders.Name(), order(round), fmt.Sprint(users[round%len(users)], " new"), 0)
	switch {
	case round%4 == 3:
		add(orders.Name(), order(round-2), deletion, 0)
	case round > 0:
		add(orders.Name(), order(round-1), fmt.Sprint(guest(round), " moved"), 0)
	}
	return all
}

// results holds, by topic and key, the row of a table or the events of a stream.
type results map[string]map[string][]string

func tableOf(stage string) string { return group + "." + stage + ".table" }

func (r results) topic(name string) map[string][]string {
	if r[name] == nil {
		r[name] = map[string][]string{}
	}
	return r[name]
}

func (r results) emit(topic, key, value string) {
	values := r.topic(topic)
	values[key] = append(values[key], value)
}

func (r results) set(stage, key, row string) { r.topic(tableOf(stage))[key] = []string{row} }

func (r results) row(stage, key string) *string {
	if rows := r[tableOf(stage)][key]; rows != nil {
		return &rows[0]
	}
	return nil
}

// add returns the new aggregate.
func (r results) add(stage, key, event string) (all string) {
	if row := r.row(stage, key); row != nil {
		all = *row
	}
	r.set(stage, key, concat(all, event))
	return concat(all, event)
}

// batch works out what the app must have made of some rounds, once all windows have closed and all timers have fired.
func batch(rounds int) results {
	sent := map[string][]message{}
	for round := range rounds {
		for _, m := range messagesOf(round) {
			sent[m.topic] = append(sent[m.topic], m)
		}
	}
	r := results{}
	people := lastRows(sent[profiles.Name()])
	r.followClicks(sent[clicks.Name()], people)
	r.followViews(sent[views.Name()])
	r.joinTables(people, lastRows(sent[orders.Name()]))
	r.pair(sent[clicks.Name()], sent[views.Name()])
	r.tumble("coarsened", coarseSize, r.tumble("tumbled", tumblingSize, sent[clicks.Name()]))
	r.slide(sent[views.Name()])
	for _, stage := range []string{"tumbling", "coarse", "sliding", "pairs"} {
		r.topic(tableOf(stage)) // nothing is left open
	}
	return r
}

func lastRows(changes []message) map[string]string {
	rows := map[string]string{}
	for _, m := range changes {
		if rows[m.key] = m.value; m.value == deletion {
			delete(rows, m.key)
		}
	}
	return rows
}

func (r results) followClicks(all []message, people map[string]string) {
	for _, m := range prologue {
		r.set("latest", m.key, m.value)
	}
	history := map[string][]string{}
	for _, m := range all {
		r.set("latest", m.key, m.value)
		row := tail(r.add("trail", m.key, m.value))
		r.emit("changed", m.key, join(orNone(r.row("stored", m.key)), row))
		r.set("stored", m.key, row)
		r.set("changes", m.key, row)
		r.emit("enriched", m.key, join(m.value, before(people[m.key])))

		if m.value == firstClick {
			r.emit("woken", m.key, "wall")
		}
		history[m.key] = append(history[m.key], m.value)
		r.set("delayed", m.key, lastThree(history[m.key]))
		r.add("fired", m.key, lastThree(history[m.key]))
	}
}

func (r results) followViews(all []message) {
	counts := map[string]int{}
	for _, m := range all {
		alias := "alias-" + m.key
		r.add("aliased", alias, tail(r.add("seen", m.key, m.value)))
		counts[alias]++
		r.set("counted", alias, fmt.Sprint(counts[alias]))
		r.add("counts", alias, fmt.Sprint(counts[alias]))
	}
}

func (r results) joinTables(people, bought map[string]string) {
	for key, profile := range people {
		r.set("enriched", key, profile)
		if row := r.row("stored", key); row != nil {
			r.set("joined", key, join(profile, *row))
		}
	}
	totals := map[string]int64{}
	for key, order := range bought {
		if profile, found := people[before(order)]; found {
			sale := join(order, profile)
			r.set("sales", key, sale)
			r.emit("sold", key, sale)
			totals[after(sale)] += weight(sale)
		}
	}
	for region, total := range totals {
		r.set("totals", region, fmt.Sprint(total))
	}
}

func (r results) pair(lefts, rights []message) {
	for _, left := range lefts {
		alone := true
		for _, right := range rights {
			if gap := right.at.Sub(left.at); right.key == left.key && gap >= -pairsBefore && gap <= pairsAfter {
				r.emit("paired", left.key, join(left.value, right.value))
				alone = false
			}
		}
		if alone {
			r.emit("paired", left.key, join(left.value, orNone(nil)))
		}
		slices.Sort(r["paired"][left.key])
	}
}

// tumble takes each key's events in the order of their times, and returns the windows' results in that order.
func (r results) tumble(topic string, size time.Duration, events []message) (closed []message) {
	for _, m := range events {
		last := m.at.Truncate(size).Add(size - time.Millisecond)
		i := slices.IndexFunc(closed, func(w message) bool { return w.key == m.key && w.at.Equal(last) })
		if i < 0 {
			i, closed = len(closed), append(closed, message{key: m.key, value: dated(last.Add(time.Millisecond), ""), at: last})
		}
		closed[i].value = concat(closed[i].value, m.value)
	}
	for _, w := range closed {
		r.emit(topic, w.key, w.value)
	}
	return closed
}

func (r results) slide(events []message) {
	for i, last := range events {
		all := ""
		for _, m := range events[:i+1] {
			if last.at.Sub(m.at) < slidingSize {
				all = concat(all, m.value)
			}
		}
		r.emit("slid", "all", dated(last.at.Add(time.Millisecond), sorted(all)))
	}
}

// sorted orders the events of an aggregate that concat has made.
func sorted(all string) string {
	return strings.Join(slices.Sorted(slices.Values(strings.SplitAfter(all, ","))), "")
}
