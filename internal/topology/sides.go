package topology

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/goka/goka/internal/record"
)

// checkSides refuses a version that sends to one side of a stage what was sent to the other. The
// stage would pair what it has stored, or what waits in its inboxes, with more of the same kind.
func (p *Plan) checkSides(stored map[string]record.Stage) *Refusal {
	former := func(input string) record.Stage { return stored[input] }
	for _, stage := range p.Stages[1:] {
		is := stage.Inputs[0].Stage
		if slices.Contains(p.Changeable, is.Name) {
			continue
		}
		refuse := func(change string, args ...any) *Refusal {
			return &Refusal{is.Table, fmt.Sprintf("holds the state of stage %s, whose sides have changed: %s: put them back, give the stage "+
				"another name to start it empty, or if it can go on from that state, say so with AllowChange(%[1]q)", is.Name, fmt.Sprintf(change, args...))}
		}
		sides := stage.InputNames()
		for _, sender := range slices.Sorted(maps.Keys(stored)) {
			from, to := sidesFed(sender, sides, former), sidesFed(sender, sides, p.Stage)
			if len(from) == 1 && len(to) == 1 && from[0] != to[0] {
				return refuse("what comes from topic %s went to %s, and would go to %s", sender, from[0], to[0])
			}
		}
		for _, one := range sides {
			for _, other := range slices.Sorted(maps.Keys(stored)) {
				was, otherWas := stored[one].Branch, stored[other].Branch
				if stored[other].Name == is.Name && was != otherWas && was == p.Stage(other).Branch && otherWas == p.Stage(one).Branch {
					return refuse("the steps before %s and %s have changed places", one, other)
				}
			}
		}
	}
	return nil
}

// sidesFed returns those of a stage's inboxes that an input leads to, through any stages in between.
func sidesFed(input string, sides []string, stageOf func(input string) record.Stage) (fed []string) {
	reached := []string{input}
	for i := 0; i < len(reached); i++ {
		for next := range strings.FieldsSeq(stageOf(reached[i]).Feeds) {
			if !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
	}
	return slices.DeleteFunc(reached[1:], func(inbox string) bool { return !slices.Contains(sides, inbox) })
}
