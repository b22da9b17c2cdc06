package topology

import (
	"maps"
	"strings"
	"testing"
)

// history takes versions with semicolons between.
func history(t *testing.T, versions string) *cluster {
	t.Helper()
	return after(t, strings.Split(versions, ";")...)
}

func TestADeployIsRefusedIfItWouldMisreadOrLackState(t *testing.T) {
	for _, test := range []struct{ before, deleted, next, want string }{
		{"s > A", "", "s keyby A, A > B", ""},
		{"s > A", "", "s > A, A:keeps=sums", "as counts, but the stage is now sums"},
		{"s > A", "", "s > A, A:keeps=sums, allow A", ""},
		{"s > A; s > A, A:keeps=sums, allow A", "", "s > A, A:keeps=sums", ""},
		{"s > A", "", "s > B", "stage B would start empty"},
		{"s > A", "", "s > B, allow A", ""},
		{"s > A", "A A.table", "s > B", ""},
		{"s > A, A > B; s > A", "", "s > A, A > C", "stage C would start empty"},
		{"s > A, A > B; s > A", "", "s > A, A > B", ""},
		{"s > A, A > B; s > A", "", "s > A, A > B, B:keeps=sums", "the stage is now sums"},
		{"s > A", "", "s > A, A rows B", "would lack rows"},
		{"s > A", "", "s > A, r rows B", ""},
		{"s > A, A rows B; s > A", "", "s > A, A rows B", "would lack rows"},
		{"s > A, A > B", "B.table", "s > A, A > B", "the group has built that table"},
		{"s > A, A > B; s > A", "B.table", "s > A, A > B", ""},
		{"s > A, r > B; s > A", "B B.table", "s > A, r > B", ""},
		{"s > A, r rows B; s > A", "B B.table", "s > A, r rows B", "would lack rows"},
	} {
		c := history(t, test.before)
		c.deleteTopics(strings.Fields(test.deleted)...)
		says(t, test.before+", then "+test.next, c.check(test.next), test.want)
	}
}

func TestAnInstanceIsNotRefusedForTopicsThatAnotherHasJustCreated(t *testing.T) {
	c := after(t)
	late := app("s rows A").Place(maps.Clone(c.counts))
	c.run(c.start("s rows A"))
	_, refusal := late.CheckDeploy(c.stored())
	says(t, "the check", reasonOf(refusal), "")
}

func TestAnInstanceThatHasWaitedIsHeldAgainstWhatHasRunMeanwhile(t *testing.T) {
	c := after(t, "s > A")
	const text = "s > A, A > B, B:keeps=sums"
	says(t, "the check", c.check(text), "")
	waiting := c.place(text)
	c.run(c.start("s > A, A > B"))
	says(t, "Join", waiting.Join(c.stored(), Members{}), "the stage is now sums")
	_, refused := c.admit(waiting)
	says(t, "Admit", refused, "the stage is now sums")
}

func TestMessagesInAnInboxAreNeverStranded(t *testing.T) {
	for _, test := range []struct{ before, next, want string }{
		{"s keyby A", "s keyby A, A:reads=bytes", "would read them as bytes"},
		{"s keyby A", "s keyby A, A:reads=bytes, allow A", ""},
		{"s keyby A, A > B", "s > B", "stage A is gone"},
		{"s keyby A, A > B, B > C", "s > C", "stage A is gone"},
		{"s keyby A, A keyby B, r > B", "r > B", "stage A is gone"},
		{"s > A, A keyby B", "s > A", ""},
	} {
		c, what := history(t, test.before), test.before+", then "+test.next
		says(t, what+": Join", c.join(test.next), test.want)
		_, refused := c.admit(c.place(test.next))
		says(t, what+": Admit without lag", refused, "")
		c.end += 5
		_, refused = c.admit(c.place(test.next))
		says(t, what+": Admit", refused, test.want)
	}
}

func TestMessagesInAFormerInboxAreNotStrandedByARollingDeploy(t *testing.T) {
	const chained, retyped = "s > A, A > B", "s > A, A > B, B:reads=bytes"
	c := after(t, "s > A, A keyby B")
	c.end += 5
	l := c.start(chained)
	says(t, "Join while it is drained", c.join(retyped), "would read them as bytes")
	c.run(l)
	says(t, "Join after that", c.join(retyped), "")
}

func TestOneDeployWithAllowChangeGivesUpARemovedStagesMessages(t *testing.T) {
	c := after(t, "s keyby A, A > B")
	c.end += 5
	c.run(c.start("s > B, allow A"))
	c.start("s > B")
}
