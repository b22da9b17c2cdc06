package main

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka/internal/kafkatest"
)

// hide does what Apache Kafka does for a user who may not describe a topic: it
// refuses to, and leaves the topic out of a group's commits without an error.
func (s *service) hide(hidden, visible string) *kfake.FaultHandle {
	s.Fake.ControlKey(int16(kmsg.OffsetFetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		s.Fake.KeepControl()
		groups := request.(*kmsg.OffsetFetchRequest).Groups
		for i := range groups {
			if groups[i].Topics == nil {
				groups[i].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: visible, Partitions: []int32{0, 1, 2, 3}}}
			}
		}
		return nil, nil, false
	})
	return s.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Topic: hidden, Err: kerr.TopicAuthorizationFailed, Count: -1})
}

func TestEachCommandStopsAtAnInputThatItMayNotDescribe(t *testing.T) {
	t.Parallel()
	for name, history := range map[string]func(*service){
		"after a run":        func(*service) {},
		"after a reset":      func(s *service) { s.tool("reset", "-to", "latest", "-execute", s.group) },
		"after a full reset": func(s *service) { s.tool(s.fullReset()...) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newServiceOn(t, kafkatest.NewFake(t))
			history(s)
			table := s.idOf(s.table)
			fault := s.hide(s.loop, s.input)
			for _, command := range [][]string{{"describe", s.group}, {"reset", "-to", "earliest", "-execute", s.group}, s.fullReset(), s.toSix()} {
				_, err := try(t, s.Cluster, nil, command...)
				wantError(t, err, "group "+s.group+" also reads topic "+s.loop)
			}
			s.Fired(fault, 4)
			equal(t, "the table's id", s.idOf(s.table), table)
		})
	}
}
