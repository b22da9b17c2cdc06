package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/goka/goka/internal/record"
)

// A Refusal says why a version of an app may not start. Its reason reads on from the topic's name.
type Refusal struct{ Topic, Reason string }

// CheckDeploy compares an app with the stages that its commits name, by input. isNew says whether a table is still to be created.
func (p *Plan) CheckDeploy(stored map[string]record.Stage, isNew func(table string) bool) (warnings []string, _ *Refusal) {
	added := ""
	for _, stage := range p.Stages[1:] {
		is := stage.Inputs[0].Stage
		if isNew(is.Table) {
			added = is.Name
		}
		if slices.Contains(p.Changeable, is.Name) {
			continue
		}
		for _, input := range slices.Sorted(maps.Keys(stored)) {
			if was := stored[input]; was.Table == is.Table && was.Keeps != is.Keeps {
				return nil, &Refusal{is.Table, fmt.Sprintf("holds the state of stage %s as %s, but the stage is now %s: give the stage another name "+
					"to start it empty, or if it can go on from that state, say so with AllowChange(%[1]q)", is.Name, was.Keeps, is.Keeps)}
			}
		}
		for _, input := range stage.TableInputs {
			if _, read := stored[input]; read && isNew(is.Table) {
				return nil, &Refusal{is.Table, fmt.Sprintf("is for the new stage %s, which would lack the rows that the app has read from topic %s already: "+
					`build all stages again with "goka reset -to earliest -empty-app %s", or to go on with later rows only, say so with AllowChange(%[1]q)`, is.Name, input, p.Group)}
			}
		}
	}
	for _, input := range slices.Sorted(maps.Keys(stored)) {
		was := stored[input]
		kept := slices.ContainsFunc(p.Stages[1:], func(stage *Plan) bool { return stage.Table.Name == was.Table })
		if was.Table == "" || kept || slices.Contains(p.Changeable, was.Name) {
			continue
		}
		if added != "" {
			return nil, &Refusal{was.Table, fmt.Sprintf("holds the state of stage %s, which the app no longer has, while its stage %s would start empty: "+
				"if that is a new name, restore the old one, or else say so with AllowChange(%[1]q)", was.Name, added)}
		}
		warnings = append(warnings, fmt.Sprintf("the app no longer has stage %s, whose topics %s and %s stay until they are deleted", was.Name, was.Table, input))
	}
	return warnings, nil
}
