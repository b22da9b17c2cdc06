// Package metrics reports processors, views and emitters to Prometheus.
//
//	collector := metrics.NewCollector()
//	registry.MustRegister(collector)
//	err := collector.Add("orders", processor)
//
// A scrape reads memory only, so it never waits for a handler or a broker. The
// metrics are listed in docs/metrics.md.
package metrics

import (
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/stats"
)

// A Collector is a [prometheus.Collector]. It is safe for concurrent use.
type Collector struct {
	mu       sync.Mutex
	observed map[string]goka.Observable
}

// NewCollector returns a collector that reports nothing yet. A registry takes only one.
func NewCollector() *Collector { return &Collector{observed: map[string]goka.Observable{}} }

// Add has a processor, view or emitter reported, with the label name.
func (c *Collector) Add(name string, o goka.Observable) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case name == "" || !utf8.ValidString(name):
		return fmt.Errorf("metrics: the name %q is empty or not UTF-8", name)
	case o == nil || reflect.ValueOf(o).Kind() == reflect.Pointer && reflect.ValueOf(o).IsNil():
		return fmt.Errorf("metrics: %q is nil", name)
	case c.observed[name] != nil:
		return fmt.Errorf("metrics: the name %q is taken", name)
	}
	c.observed[name] = o
	return nil
}

// Remove ends the series of a name.
func (c *Collector) Remove(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.observed, name)
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, families := range [][]*prometheus.Desc{
		descsOf(processorFamilies), descsOf(partitionFamilies), descsOf(inputFamilies), descsOf(storeFamilies), descsOf(writeFamilies),
		{partitionState.desc, partitionWaiting.desc, viewState.desc, viewLag.desc, handlerDuration, acknowledgementDuration},
	} {
		for _, desc := range families {
			descriptions <- desc
		}
	}
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	observed := maps.Clone(c.observed)
	c.mu.Unlock()
	for name, o := range observed {
		switch s := stats.Of(o); {
		case s.Processor != nil:
			collectProcessor(out, name, s.Processor)
		case s.View != nil:
			viewState.collect(out, s.View.State, name, s.View.Table)
			viewLag.collect(out, s.View, name, s.View.Table)
			collectStores(out, name, s.View.Stores)
		default:
			collectWrites(out, name, s.Emitter.Writes)
		}
	}
}

func collectProcessor(out chan<- prometheus.Metric, name string, p *stats.Processor) {
	group := strings.ToValidUTF8(p.Group, "?")
	collectAll(out, processorFamilies, p, name, group)
	out <- histogram(handlerDuration, p.HandlerLatency, name, group)
	collectStores(out, name, p.Stores)
	collectWrites(out, name, p.Writes)
	for i := range p.Partitions {
		partition := &p.Partitions[i]
		number := strconv.Itoa(int(partition.Number))
		labels := []string{name, group, partition.Topic, number}
		partitionState.collect(out, partition.State, labels...)
		if partition.State == stats.Standby {
			continue
		}
		partitionWaiting.collect(out, partition.WaitingFor, labels...)
		collectAll(out, partitionFamilies, partition, labels...)
		for _, in := range partition.Inputs {
			collectAll(out, inputFamilies, in, name, group, in.Topic, number)
		}
	}
}

func collectStores(out chan<- prometheus.Metric, name string, stores []stats.Store) {
	for _, store := range stores {
		collectAll(out, storeFamilies, store, name, store.Table)
	}
}

func collectWrites(out chan<- prometheus.Metric, name string, writes stats.Writes) {
	out <- histogram(acknowledgementDuration, writes.Latency, name)
	for _, topic := range writes.Topics {
		collectAll(out, writeFamilies, topic, name, topic.Topic)
	}
}
