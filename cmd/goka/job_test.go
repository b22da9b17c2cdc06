package main

import (
	"reflect"
	"testing"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
)

// A later release must be able to finish what this one has left unfinished.
func TestAJobKeepsItsFormat(t *testing.T) {
	const stored = `{"phase":1,"table":{"name":"t","partitions":6,"replicas":3,"settings":{"a":"b"}},"stage":{"name":"s","id":"i","keys":9}}`
	want := &job{command: "goka repartition", Phase: locked, Table: topicSpec{"t", 6, 3, kafka.Settings{"a": "b"}}, Stage: &stage{"s", "i", 9}}
	meta := record.Metadata{Unfinished: &record.Unfinished{Command: want.command, Job: []byte(stored)}}
	if got, err := (positions{at("in", 0): {meta: meta}}).unfinished(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
