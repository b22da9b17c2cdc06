package kafka

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/goka/goka/internal/record"
)

// Routes are what a processor or an emitter knows of the topics that it writes to.
// They are safe for concurrent use, and the zero value has none.
type Routes struct {
	mu      sync.RWMutex
	byTopic map[string]*Route
}

// A Route leads to one topic.
type Route struct {
	*record.Route
	Resender *Resender // an emitter's; a processor has one producer for all topics
}

// Find returns the route to a topic or nil, and how many routes there are.
func (r *Routes) Find(topic string) (route *Route, count int) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byTopic[topic], len(r.byTopic)
}

// Add returns the route to a topic, and makes it unless there is one.
func (r *Routes) Add(topic Topic, maxRecordBytes int, times record.TimeLimits, resender *Resender) *Route {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byTopic == nil {
		r.byTopic = map[string]*Route{}
	}
	if r.byTopic[topic.Name] == nil {
		r.byTopic[topic.Name] = &Route{record.NewRoute(topic.Partitions, maxRecordBytes), resender}
		r.byTopic[topic.Name].Times = times
	}
	return r.byTopic[topic.Name]
}

// Drop forgets the routes that use a resender.
func (r *Routes) Drop(resender *Resender) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.byTopic, func(_ string, route *Route) bool { return route.Resender == resender })
}

// Refresh updates the partition counts. It describes other topics in the same request, and returns all.
func (r *Routes) Refresh(ctx context.Context, admin *Admin, others ...string) (map[string]Topic, error) {
	r.mu.RLock()
	routes := maps.Clone(r.byTopic)
	r.mu.RUnlock()
	found, err := admin.Describe(ctx, slices.AppendSeq(others, maps.Keys(routes))...)
	for name, route := range routes {
		if n := found[name].Partitions; n > 0 && err == nil {
			route.Partitions.Store(n)
		}
	}
	return found, err
}
