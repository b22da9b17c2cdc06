package topology

import (
	"testing"

	"github.com/goka/goka/internal/record"
)

func TestAStageThatOnlyOtherTasksHaveIsNotTakenForLost(t *testing.T) {
	sources := &Node{Stage: "sources", Inputs: []Input{{Topic: Topic{Name: "in"}}}}
	stage := &Node{Stage: "small", Table: &Topic{Name: "a.small.table"}, Inputs: []Input{
		{Topic: Topic{Name: "a.small.in"}, Kind: Inlet, Takes: Takes{Edges: []Edge{{From: "in", Key: UnknownKey}}}},
	}}
	app := &Topology{Group: "a", Tasks: "a.tasks", Nodes: []*Node{sources, stage}}
	l := app.Place(map[string]int32{"in": 2, "a.tasks": 2, "a.small.table": 1})
	var m record.Metadata
	l.Nodes[0].Describe(&l.Nodes[0].Inputs[0], &m)

	for partition, lost := range []bool{true, false} {
		_, refusal := l.CheckDeploy(Parse([]record.Commit{{Topic: "in", Partition: int32(partition), Metadata: m.Encode()}}))
		if (refusal != nil) != lost {
			t.Errorf("with only a commit of the source's partition %d, the refusal is %v", partition, refusal)
		}
	}
}
