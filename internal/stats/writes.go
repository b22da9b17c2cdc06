package stats

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// A WriteMeter counts the writes of one or more producers.
type WriteMeter struct {
	Latency Latency
	Blocked atomic.Int64 // writers that wait for room

	mu     sync.Mutex
	topics atomic.Pointer[map[string]*TopicMeter] // replaced, never changed
}

// A TopicMeter counts records.
type TopicMeter struct{ Written, Acknowledged, Failed atomic.Int64 }

// Topic returns a topic's meter.
func (m *WriteMeter) Topic(name string) *TopicMeter {
	if found := m.all()[name]; found != nil {
		return found
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	topics := map[string]*TopicMeter{name: {}}
	maps.Copy(topics, m.all())
	m.topics.Store(&topics)
	return topics[name]
}

func (m *WriteMeter) all() map[string]*TopicMeter {
	if topics := m.topics.Load(); topics != nil {
		return *topics
	}
	return nil
}

// Read returns the counts.
func (m *WriteMeter) Read() Writes {
	w, topics := Writes{Latency: m.Latency.Histogram()}, m.all()
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		t := topics[name]
		acknowledged, failed := t.Acknowledged.Load(), t.Failed.Load()
		w.Topics = append(w.Topics, TopicWrites{name, acknowledged, failed, t.Written.Load() - acknowledged - failed})
	}
	return w
}
