package flow

import (
	"fmt"
	"slices"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/topology"
)

// ToPattern is [Stream.To] with a topic that is chosen for each event. Its whole name must match a regular expression.
//
// An event goes to the error policy if its topic does not match, does not exist, is one of
// the app's own, or is read by a source's pattern. An instance can write to 1,000 topics in this way.
func (s *Stream[T]) ToPattern(pattern string, topicOf func(key string, value T) goka.Stream[T]) {
	s.outlet.needs(topicOf)
	s.outlet.writeToPattern(pattern, func(key string, value any) choice {
		topic := topicOf(key, as[T](value))
		return choice{topology.TopicOf(topic), undescribedFormatOf(topic.Codec())}
	})
}

// A choice is the topic for one event.
type choice struct {
	topic  topology.Topic
	format *format
}

func (o *outlet) writeToPattern(pattern string, choose func(key string, value any) choice) {
	allowed, err := topology.CompilePattern(pattern)
	o.app.require(err == nil, "the output pattern after %s: %w", o.origin, err)
	for _, e := range o.edges {
		s := e.sender.stage
		if e.sender.writes = append(e.sender.writes, pattern); !slices.Contains(s.patterns, allowed) {
			s.patterns = append(s.patterns, allowed)
		}
	}
	o.thenWrite(func(f *frame.Frame, m message) {
		switch to := choose(m.key, m.value); {
		case to.topic.Err != nil:
			f.Fail(to.topic.Err)
		case !allowed.MatchString(to.topic.Name):
			f.Fail(fmt.Errorf("flow: topic %s does not match the output pattern %q", to.topic.Name, pattern))
		case !o.app.compiled.MayChoose(to.topic.Name):
			f.Fail(fmt.Errorf("flow: topic %s cannot be an output, since it is the app's own or matches the pattern of a source", to.topic.Name))
		default:
			m.write(f, &to.topic, to.format)
		}
	})
}
