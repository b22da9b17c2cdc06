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

var (
	ofProcessor = labels[*stats.Processor]{"name", "group"}
	ofPartition = labels[*stats.Partition]{"name", "group", "topic", "partition"}
	ofInput     = labels[stats.Input]{"name", "group", "topic", "partition"}
	ofStore     = labels[stats.Store]{"name", "table"}
	ofWrites    = labels[stats.TopicWrites]{"name", "topic"}
	ofView      = labels[*stats.View]{"name", "table"}
)

var processorFamilies = []family[*stats.Processor]{
	ofProcessor.count("processor_running", "Whether Run is under way.",
		func(p *stats.Processor) int64 { return oneIf(p.Running) }),
	ofProcessor.count("commits_total", "Commits or transactions that succeeded.",
		func(p *stats.Processor) int64 { return p.Commits }),
	ofProcessor.count("commit_failures_total", "Commits or transactions that failed.",
		func(p *stats.Processor) int64 { return p.FailedCommits }),
	ofProcessor.count("rebalances_total", "Assignments received from the group.",
		func(p *stats.Processor) int64 { return p.Rebalances }),
	ofProcessor.count("buffered_bytes", "Fetched messages that wait for their partition.",
		func(p *stats.Processor) int64 { return p.FetchedBytes }),
}

var partitionFamilies = []family[*stats.Partition]{
	ofPartition.figure("lag_seconds", "Age of the oldest record that is not marked.",
		func(p *stats.Partition) float64 { return p.Lag.Seconds() }),
	ofPartition.figure("oldest_unmarked_age_seconds", "Time since the oldest unmarked message was first taken up.",
		func(p *stats.Partition) float64 { return p.UnmarkedFor.Seconds() }),
	ofPartition.figure("broker_silence_seconds", "Time since the brokers last said where the inputs end.",
		func(p *stats.Partition) float64 { return p.Silence.Seconds() }),
	ofPartition.count("restore_read_records", "Changelog offsets that the latest restore has read.",
		func(p *stats.Partition) int64 { return p.Restored }),
	ofPartition.count("restore_remaining_records", "Changelog offsets that the restore has yet to read.",
		func(p *stats.Partition) int64 { return max(p.ToRestore-p.Restored, 0) }),
	ofPartition.count("cache_hits_total", "Keys that needed no read of the store.",
		func(p *stats.Partition) int64 { return p.CacheHits }),
	ofPartition.count("cache_misses_total", "Keys that were read from the store.",
		func(p *stats.Partition) int64 { return p.CacheMisses }),
	ofPartition.count("cache_bytes", "Memory of the cache and its checkpoints.",
		func(p *stats.Partition) int64 { return p.CacheBytes }),
	ofPartition.count("timers_pending", "Timers in the store.",
		func(p *stats.Partition) int64 { return p.Timers }),
	ofPartition.count("timers_fired_total", "Timers that have fired.",
		func(p *stats.Partition) int64 { return p.Firings }),
	ofPartition.count("timer_failures_total", "Attempts at a firing that failed.",
		func(p *stats.Partition) int64 { return p.FailedFirings }),
	ofPartition.count("timers_dead_lettered_total", "Firings sent to a dead-letter topic.",
		func(p *stats.Partition) int64 { return p.DeadFirings }),
	ofPartition.figure("watermark_timestamp_seconds", "The watermark, once there is one.",
		func(p *stats.Partition) float64 {
			if p.Watermark.IsZero() {
				return unknown
			}
			return float64(p.Watermark.UnixMilli()) / 1000
		}),
}

var inputFamilies = []family[stats.Input]{
	ofInput.count("messages_handled_total", "Messages handled, or passed over by an error policy.",
		func(in stats.Input) int64 { return in.Handled }),
	ofInput.count("replays_skipped_total", "Redelivered messages skipped because the table included them.",
		func(in stats.Input) int64 { return in.Replays }),
	ofInput.count("message_failures_total", "Attempts at a message that failed.",
		func(in stats.Input) int64 { return in.Failures }),
	ofInput.count("messages_dead_lettered_total", "Messages sent to a dead-letter topic.",
		func(in stats.Input) int64 { return in.DeadLetters }),
	ofInput.count("messages_late_total", "Messages that came after their window had closed.",
		func(in stats.Input) int64 { return in.Late }),
	ofInput.count("messages_future_total", "Messages dated too far ahead to move the watermark.",
		func(in stats.Input) int64 { return in.Future }),
	ofInput.count("end_offset", "Where the partition ends.",
		func(in stats.Input) int64 { return in.End }),
	ofInput.count("fetched_offset", "The next offset to fetch.",
		func(in stats.Input) int64 { return in.Fetched }),
	ofInput.count("marked_offset", "The next offset that is not safe to commit.",
		func(in stats.Input) int64 { return in.Marked }),
	ofInput.count("committed_offset", "The group's offset.",
		func(in stats.Input) int64 { return in.Committed }),
	ofInput.count("lag_records", "The end offset less the committed one.",
		func(in stats.Input) int64 {
			if lag, known := in.Lag(); known {
				return lag
			}
			return unknown
		}),
	ofInput.count("input_paused", "Whether fetching waits because the partition is slow.",
		func(in stats.Input) int64 { return oneIf(in.Paused) }),
}

var storeFamilies = []family[stats.Store]{
	ofStore.count("store_size_bytes", "Disk space of the local store.",
		func(s stats.Store) int64 { return s.DiskBytes }),
	ofStore.count("store_stalls_total", "Writes to the store that waited for the disk.",
		func(s stats.Store) int64 { return s.Stalls }),
	ofStore.figure("store_stalled_seconds_total", "Time that those writes waited.",
		func(s stats.Store) float64 { return s.Stalled.Seconds() }),
}

var writeFamilies = []family[stats.TopicWrites]{
	ofWrites.count("writes_acknowledged_total", "Records that the brokers have acknowledged.",
		func(w stats.TopicWrites) int64 { return w.Acknowledged }),
	ofWrites.count("write_failures_total", "Records that were refused or timed out.",
		func(w stats.TopicWrites) int64 { return w.Failed }),
	ofWrites.count("writes_unacknowledged", "Records that wait for their acknowledgement.",
		func(w stats.TopicWrites) int64 { return w.Unacknowledged }),
}

var (
	partitionState = stateSet{
		ofPartition.desc("partition_state", "What the instance does with the partition.", "state"),
		[]string{stats.Restoring, stats.Running, stats.Standby},
	}
	partitionWaiting = stateSet{
		ofPartition.desc("partition_waiting", "What the oldest unmarked message waits for.", "reason"),
		[]string{stats.ForHandler, stats.ForRetry, stats.ForOutputs, stats.ForJobs, stats.ForChangelog, stats.ForTransaction},
	}
	viewState = stateSet{
		ofView.desc("view_state", "How far the view can be trusted.", "state"),
		[]string{"stopped", "restoring", "current", "stale"},
	}
	viewLag = ofView.count("view_lag_records", "Offsets of its table that the view has yet to read.",
		func(v *stats.View) int64 { return v.Lag })

	handlerDuration         = ofProcessor.desc("handler_duration_seconds", "Time in handlers and their codecs. Quick ones are sampled.")
	acknowledgementDuration = labels[stats.Writes]{"name"}.desc("acknowledgement_duration_seconds", "Time from a write to its report, for one write at a time.")
)
