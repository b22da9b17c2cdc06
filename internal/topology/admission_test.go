package topology

import (
	"fmt"
	"strings"
	"testing"

	"github.com/goka/goka/internal/record"
)

const otherWays = "by other ways"

func TestOnlyADeployThatChangesTheWaysOfEventsNeedsAStop(t *testing.T) {
	for _, test := range []struct{ before, next, want string }{
		{"s > A", "s > A", ""},
		{"s > A", "s > A, A > B", ""},
		{"s > A", "s > A, A keyby W", ""},
		{"s > A", "s > A, r > W", ""},
		{"s > A", "s > A, r > A", ""},
		{"s > A, A keyby W", "s > A", ""},
		{"s > W, r > W", "s > W", ""},
		{"s keyby A", "s unchain A", ""},
		{"s > A, A > B; s > A", "s > A, A > B", ""},
		{"s > A", "s keyby A", otherWays},
		{"s keyby A", "s > A", otherWays},
		{"s > A, A > B", "s > A, A keyby B", otherWays},
		{"s keyby B", "s > A, A keyby B", otherWays},
		{"s > W", "s > W, r > W", otherWays},
		{"s > A, A > W", "s > A, r > A, A > W", otherWays},
		{"s > W, r > W; s > W", "s > W, r > W", otherWays},
		{"s > A, A keyby B; s keyby B", "s > A, A keyby B", otherWays},
	} {
		c, what := history(t, test.before), test.before+", then "+test.next
		says(t, what, c.join(test.next), test.want)
		due, _ := c.admit(c.place(test.next))
		equal(t, what+": it rewires", len(due) > 0, test.want != "")
	}
}

func TestARollingDeployThatHasBegunCanBeFinished(t *testing.T) {
	for _, test := range []struct{ before, next string }{
		{"s > A", "s > A, A > B"},
		{"s > A", "s > A, s > W"},
		{"s > A", "s > A, A keyby B, B > W"},
		{"s > A", "s > A, r rows B"},
		{"s > A, A > W", "s > A"},
		{"s > W, r > W", "s > W"},
	} {
		for first := range int32(2) {
			c, what := after(t, test.before), fmt.Sprintf("%s, then %s from task %d", test.before, test.next, first)
			l := c.place(test.next)
			says(t, what+": the first instance", l.Join(c.stored(), Members{}), "")
			c.run(l, first)
			for _, text := range []string{test.next, test.before} {
				says(t, what+": an instance of "+text, c.check(text)+c.join(text), "")
			}
		}
	}
}

func TestAMemberWithAnotherSubscriptionIsWaitedFor(t *testing.T) {
	with := func(topic string) Members { return Members{Hosts: []string{"host"}, Topics: [][]string{{topic}}} }
	graph := (&Topology{Group: "app", Nodes: []*Node{{Inputs: []Input{{Topic: Topic{Name: "s"}}}}}}).Place(nil)

	c := after(t)
	c.set("s", 0, record.Metadata{Offset: 3})
	l := c.place("s > A")
	says(t, "an app beside a graph", l.Join(c.stored(), with("s")), "still has topic s")
	says(t, "an app during a rebalance", l.Join(c.stored(), Members{Hidden: true}), "may still run that")
	says(t, "an app beside itself", l.Join(c.stored(), with("app.tasks")), "")

	c = after(t, "s > A")
	says(t, "a graph beside an app", graph.Join(c.stored(), with("app.tasks")), "the group has run an app")
	says(t, "a graph during a rebalance", graph.Join(c.stored(), Members{Hidden: true}), "may still run that")
}

// rewirings returns deploys that need one, on a cluster with messages in its inboxes. Inlet B is handed events directly in the next version.
func rewirings(t *testing.T, test func(t *testing.T, c *cluster, before, next string)) {
	for _, deploy := range []struct{ how, before, next string }{
		{"chained", "s > A, A keyby B", "s > A, A > B"},
		{"a stage in front", "s keyby B", "s > A, A process B"},
		{"a circle in front", "s keyby B", "s > A, A keyby C, C keyby A, C process B"},
		{"more tasks", "s > B", "s > B"},
		{"moved by hand", "s > A, A process B", "s > A, A process B"},
		{"version 1", "s > A, A rows B", "s > A, A rows B"},
		{"version 1 moved by hand", "s > A, A > B", "s > A, A > B"},
	} {
		t.Run(deploy.how, func(t *testing.T) {
			c := after(t)
			if strings.HasPrefix(deploy.how, "version 1") {
				c.runVersion1(deploy.before)
			} else {
				c.run(c.start(deploy.before))
				c.end += 5
			}
			switch deploy.how {
			case "more tasks":
				c.counts["app.tasks"]++
			case "moved by hand":
				c.moveByHand(0, "s", "A", "B", "A.table", "B.table", "app.tasks")
			case "version 1 moved by hand":
				c.moveByHand(0, "s")
			}
			test(t, c, deploy.before, deploy.next)
		})
	}
}

func TestARewiringThatIsCutShortAnywhereIsDoneAgain(t *testing.T) {
	rewirings(t, func(t *testing.T, whole *cluster, _, next string) {
		due, _ := whole.admit(whole.place(next))
		equal(t, "it rewires", len(due) > 0, true)
		before := whole.clone()
		whole.commit(due...)
		for cut := range due {
			c, what := before.clone(), fmt.Sprintf("after %d of %d commits", cut, len(due))
			c.commit(due[:cut]...)
			equal(t, what+", an instance may join others", c.join(next) == "", false)
			c.start(next)
			for p, want := range whole.commits {
				equal(t, what, c.commits[p], want)
			}
		}
	})
}

func TestARewiringKeepsOffsetsAndHasTheInboxesDrained(t *testing.T) {
	rewirings(t, func(t *testing.T, c *cluster, _, next string) {
		before := c.stored()
		l := c.start(next)
		for p, was := range before.at {
			is := c.stored().at[p]
			equal(t, fmt.Sprint("the offset of ", p), is.Offset, was.Offset)
			equal(t, fmt.Sprint("the earlier release stays away from ", p), is.meta.OfApp, true)
			if p.topic == "s" {
				equal(t, "the source counts as moved", is.isOwn(), was.isOwn())
			}
		}
		for number := range int32(2) {
			equal(t, "how far the inbox is drained", c.meta("B", number).DrainTo, c.end)
			equal(t, "the instance is displaced", c.displaces(l, number), false)
		}
		due, _ := c.admit(c.place(next))
		equal(t, "what a second instance commits", len(due), 0)
		says(t, "Join", c.join(next), "")
	})
}

func TestAnUpgradeGivesEachTableItsFacts(t *testing.T) {
	c := after(t)
	c.runVersion1("s > A, A > W")
	c.start("s > A, A > W")
	for _, table := range []string{"A.table", "W.table"} {
		m := c.meta(table, 1)
		equal(t, "the facts of "+table, fmt.Sprint(m.Epoch, m.Watermark, m.Tail.Offset, m.Partitions, m.TableID), "7 1000 3 2id")
	}
}

func TestTwoInstancesThatRewireTogetherDoNotDisplaceEachOther(t *testing.T) {
	rewirings(t, func(t *testing.T, before *cluster, _, next string) {
		first := before.place(next)
		due, _ := before.admit(first)
		for cut := range due {
			c := before.clone()
			c.commit(due[:cut]...)
			again, _ := c.admit(c.place(next))
			c.commit(due...)
			for _, commit := range again { // the brokers refuse the rest once the first has joined
				c.commit(commit)
				equal(t, "the first is displaced", c.displaces(first, 0) || c.displaces(first, 1), false)
			}
		}
	})
}

func TestAnOldInstanceNeverRunsOnAnothersRewiring(t *testing.T) {
	for _, test := range []struct{ before, next string }{
		{"s > A, A keyby B", "s > A, A > B"},
		{"s keyby B", "s > A, A process B"},
		{"s > A, A keyby B", "s keyby B"},
		{"s > W, r > W; s > W", "s > W, r > W"},
		{"s keyby W; s > W, r > W; s > W", "s > W, r > W"},
	} {
		before, what := history(t, test.before), test.before+", then "+test.next
		text := test.before[strings.LastIndex(test.before, ";")+1:]
		old, next := before.start(text), before.place(test.next)
		due, _ := before.admit(next)
		equal(t, what+": it rewires", len(due) > 0, true)
		for cut := 1; cut < len(due); cut++ {
			c, what := before.clone(), fmt.Sprintf("%s, after %d of %d commits", what, cut, len(due))
			c.commit(due[:cut]...)
			equal(t, what+": an old instance that was admitted is displaced", c.displaces(old, 0), true)
			c.run(c.start(text))
			equal(t, what+": the old version displaces the new", c.displaces(next, 0), true)
			equal(t, what+": the new version may join the old", c.join(test.next) == "", false)
		}
		before.commit(due...)
		equal(t, what+": the old instance is displaced", before.displaces(old, 0) && before.displaces(old, 1), true)
	}
}

func TestARollbackOfARemovedStageNeedsAStopToo(t *testing.T) {
	c := after(t, "s > A, A keyby B")
	c.start("s keyby B")
	says(t, "Join", c.join("s > A, A keyby B"), otherWays)
}
