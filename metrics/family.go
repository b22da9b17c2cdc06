package metrics

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/goka/goka/internal/stats"
)

// unknown is the value of a series that is left out.
const unknown = -1

// A family is a counter if its name ends in _total, and else a gauge.
type family[T any] struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(T) float64
}

// labels are those that all families about a T have.
type labels[T any] []string

func (l labels[T]) desc(name, help string, more ...string) *prometheus.Desc {
	return prometheus.NewDesc("goka_"+name, help, slices.Concat(l, more), nil)
}

func (l labels[T]) figure(name, help string, value func(T) float64) family[T] {
	if strings.HasSuffix(name, "_total") {
		return family[T]{l.desc(name, help), prometheus.CounterValue, value}
	}
	return family[T]{l.desc(name, help), prometheus.GaugeValue, value}
}

func (l labels[T]) count(name, help string, value func(T) int64) family[T] {
	return l.figure(name, help, func(t T) float64 { return float64(value(t)) })
}

func (f family[T]) collect(out chan<- prometheus.Metric, of T, labelValues ...string) {
	if value := f.value(of); value != unknown {
		out <- prometheus.MustNewConstMetric(f.desc, f.kind, value, labelValues...)
	}
}

func collectAll[T any](out chan<- prometheus.Metric, families []family[T], of T, labelValues ...string) {
	for _, f := range families {
		f.collect(out, of, labelValues...)
	}
}

func descsOf[T any](families []family[T]) (descs []*prometheus.Desc) {
	for _, f := range families {
		descs = append(descs, f.desc)
	}
	return descs
}

// A stateSet has a series for each state, and at most one of them is 1.
type stateSet struct {
	desc   *prometheus.Desc
	states []string
}

func (s stateSet) collect(out chan<- prometheus.Metric, present string, labelValues ...string) {
	for _, state := range s.states {
		out <- prometheus.MustNewConstMetric(s.desc, prometheus.GaugeValue, float64(oneIf(state == present)), append(slices.Clip(labelValues), state)...)
	}
}

func oneIf(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}

func histogram(desc *prometheus.Desc, h stats.Histogram, labelValues ...string) prometheus.Metric {
	var count uint64
	buckets := map[float64]uint64{}
	for i, n := range h.Buckets {
		count += n
		if i < len(stats.Bounds) {
			buckets[stats.Bounds[i].Seconds()] = count
		}
	}
	return prometheus.MustNewConstHistogram(desc, count, h.Seconds, buckets, labelValues...)
}
