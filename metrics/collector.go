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
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/stats"
)

// A Collector is a [prometheus.Collector]. It is safe for concurrent use.
type Collector struct {
	mu       sync.Mutex
	observed map[string]goka.Observable

	descs sync.Map // by metric name, since making one takes longer than reading its value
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
	var everything stats.Processor // has one of each part, and no unknown value
	everything.Partitions = []stats.Partition{{Inputs: []stats.Input{{}}, Watermark: time.Now()}}
	everything.Stores = []stats.Store{{}}
	everything.Writes.Topics = []stats.TopicWrites{{}}

	s := scope{descs: &c.descs, send: func(m prometheus.Metric) { descriptions <- m.Desc() }}.with("name", "")
	reportProcessor(s, &everything)
	reportView(s, &stats.View{})
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	observed := maps.Clone(c.observed)
	c.mu.Unlock()
	all := scope{descs: &c.descs, send: func(m prometheus.Metric) { out <- m }}
	for name, o := range observed {
		switch s, snapshot := all.with("name", name), stats.Of(o); {
		case snapshot.Processor != nil:
			reportProcessor(s, snapshot.Processor)
		case snapshot.View != nil:
			reportView(s, snapshot.View)
		default:
			reportWrites(s, snapshot.Emitter.Writes)
		}
	}
}

// A scope makes the series that share some labels.
type scope struct {
	descs          *sync.Map
	send           func(prometheus.Metric)
	labels, values []string
}

// with returns a scope with one more label.
func (s scope) with(label, value string) scope {
	s.labels = append(slices.Clip(s.labels), label)
	s.values = append(slices.Clip(s.values), value)
	return s
}

func (s scope) desc(name, help string) *prometheus.Desc {
	desc, known := s.descs.Load(name)
	if !known {
		desc, _ = s.descs.LoadOrStore(name, prometheus.NewDesc("goka_"+name, help, s.labels, nil))
	}
	return desc.(*prometheus.Desc)
}

// unknown is the value of a series that is left out.
const unknown = -1

// figure reports a counter if the name ends in _total, and else a gauge.
func (s scope) figure(name string, value float64, help string) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	if value != unknown {
		s.send(prometheus.MustNewConstMetric(s.desc(name, help), kind, value, s.values...))
	}
}

func (s scope) count(name string, value int64, help string) { s.figure(name, float64(value), help) }

func (s scope) flag(name string, holds bool, help string) {
	if holds {
		s.count(name, 1, help)
	} else {
		s.count(name, 0, help)
	}
}

func (s scope) histogram(name string, h stats.Histogram, help string) {
	var count uint64
	buckets := map[float64]uint64{}
	for i, n := range h.Buckets {
		count += n
		if i < len(stats.Bounds) {
			buckets[stats.Bounds[i].Seconds()] = count
		}
	}
	s.send(prometheus.MustNewConstHistogram(s.desc(name, help), count, h.Seconds, buckets, s.values...))
}
