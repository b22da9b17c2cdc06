package topology

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/goka/goka/internal/record"
)

// A Refusal says why a version of an app may not start. Its reason reads on from the topic's name.
type Refusal struct{ Topic, Reason string }

// CheckDeploy compares an app with the stages that its commits name, by input. exists says whether a table's topic does.
func (p *Plan) CheckDeploy(stored map[string]record.Stage, exists func(table string) bool) (warnings []string, _ *Refusal) {
	inputs, added := slices.Sorted(maps.Keys(stored)), ""
	for _, stage := range p.Stages[1:] {
		is := stage.Inputs[0].Stage
		if !slices.ContainsFunc(inputs, func(input string) bool { return stored[input].Table == is.Table }) {
			added = is.Name
		}
		if slices.Contains(p.Changeable, is.Name) {
			continue
		}
		for _, input := range inputs {
			if was := stored[input]; was.Table == is.Table && was.Keeps != is.Keeps {
				return nil, &Refusal{is.Table, fmt.Sprintf("holds the state of stage %s as %s, but the stage is now %s: give the stage another name "+
					"to start it empty, or if it can go on from that state, say so with AllowChange(%[1]q)", is.Name, was.Keeps, is.Keeps)}
			}
		}
		if sender := stage.missedRows(stored, exists(is.Table)); sender != "" {
			return nil, &Refusal{is.Table, fmt.Sprintf("is for stage %s, which would lack rows that the app has read from topic %s without it: "+
				`build all stages again with "goka reset -to earliest -empty-app %s", or to go on with later rows only, say so with AllowChange(%[1]q)`, is.Name, sender, p.Group)}
		}
	}
	if refusal := p.checkSides(stored); refusal != nil {
		return nil, refusal
	}
	for _, input := range inputs {
		was := stored[input]
		kept := slices.ContainsFunc(p.Stages[1:], func(stage *Plan) bool { return stage.Table.Name == was.Table })
		if was.Table == "" || kept || slices.Contains(p.Changeable, was.Name) {
			continue
		}
		if added != "" {
			return nil, &Refusal{was.Table, fmt.Sprintf("holds the state of stage %s, which the app no longer has, while its stage %s would start empty: "+
				"if that is a new name, restore the old one; if not, delete the old stage's topics, or say so with AllowChange(%[1]q)", was.Name, added)}
		}
		warnings = append(warnings, fmt.Sprintf("the app no longer has stage %s, whose topics %s and %s stay until they are deleted", was.Name, was.Table, input))
	}
	return warnings, nil
}

// missedRows returns an input that has handled rows of one of the stage's tables, which the stage does not have.
func (p *Plan) missedRows(stored map[string]record.Stage, hasState bool) string {
	for _, in := range p.Inputs {
		for _, sender := range slices.Concat(in.Inbox.Sources, in.Inbox.Inboxes) {
			if was, ran := stored[sender]; ran && in.Inbox.TakesRows && (!hasState || !slices.Contains(strings.Fields(was.Feeds), in.Name)) {
				return sender
			}
		}
	}
	return ""
}

// Strands says why the app cannot take over the messages that an earlier version has left in an inbox, or returns "".
func (p *Plan) Strands(inbox string, was record.Stage) string {
	is := p.Stage(inbox)
	feedsOne := slices.ContainsFunc(strings.Fields(was.Feeds), func(fed string) bool { return p.Stage(fed).Name != "" })
	switch {
	case was.Table == "" || slices.Contains(p.Changeable, was.Name):
		return ""
	case is.Name == "" && feedsOne:
		return fmt.Sprintf("stage %s is gone, so they would never reach the stages after it", was.Name)
	case is.Name != "" && is.Reads != was.Reads:
		return fmt.Sprintf("stage %s was sent them as %s, and would read them as %s", was.Name, was.Reads, is.Reads)
	}
	return ""
}
