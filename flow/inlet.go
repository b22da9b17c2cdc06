package flow

import (
	"fmt"
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/topology"
)

// An inlet is a way into a stage. It takes bytes, so its stage gets its own copy of a value, as the codec decodes it.
type inlet struct{ *input }

func (s *stage) addInlet(part string, c *format) inlet {
	in := &input{stage: s, declared: topology.Topic{Name: s.topic + "." + part}, format: c}
	s.inputs = append(s.inputs, in)
	return inlet{in}
}

// takeStream adds an inlet for an outlet's events.
func (s *stage) takeStream(part string, from *outlet) inlet {
	s.followsPolicy = true
	return s.take(part, from)
}

// takeTable adds an inlet for an outlet's rows.
func (s *stage) takeTable(part string, from *outlet) inlet {
	in := s.take(part, from)
	in.takesRows = true
	in.keepLaterOfSource()
	return in
}

func (s *stage) take(part string, from *outlet) inlet {
	in := s.addInlet(part, from.format)
	if from.app != s.app {
		s.app.require(false, "stage %s takes %s, which belongs to app %s", s.name, from.origin, from.app.name)
		return in
	}
	if len(s.inputs) == 2 {
		s.meeting = &keyMeeting{stage: s.name}
	}
	in.sentBy(from.edges...)
	in.branch, s.lateBy = from.checksum(), max(s.lateBy, from.lateBy)
	from.then(in.send)
	return in
}

// sentBy declares the inputs whose handlers call send.
func (in inlet) sentBy(edges ...edge) {
	in.edges = joinEdges(in.edges, edges...)
	for _, e := range edges {
		e.sender.receivers = append(e.sender.receivers, in.input)
		if e.timeless { // the commits do not say that an inlet feeds itself
			in.stage.outputs = withOutput(in.stage.outputs, in.declared)
		} else {
			e.sender.addOutput(in.declared)
		}
	}
}

// A value that is passed on decoded may share memory with what it was made from, and hold on to that until the seal.
const maxPinnedBytes = 1 << 10

func (in inlet) send(f *frame.Frame, m message) {
	if m.keyless && !in.takesNullKeys {
		f.Fail(fmt.Errorf("flow: the key is null, but stage %s keeps its state by key: give the message one with KeyBy", in.stage.name))
	} else if data, ok := m.bytesIn(f, in.format, in.name()); ok {
		m.emit(f, &in.declared, data, false)
		if in.lanes != nil && f.Err == nil {
			in.lanes.mark(f, m)
		}
		if in.combined && f.Err == nil && len(f.Record.Value)+len(f.State) <= maxPinnedBytes && in.format.survival.Holds(m.value) {
			f.Emits[len(f.Emits)-1].Decoded = m.value
		}
	}
}

// sendBytes is for what one stage of an operator sends to another.
func (in inlet) sendBytes(f *frame.Frame, key string, at time.Time, value []byte) {
	message{key: key, at: at}.emit(f, &in.declared, value, false)
}
