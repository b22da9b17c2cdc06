package metrics

import (
	"strconv"
	"strings"

	"github.com/goka/goka/internal/stats"
)

func reportProcessor(named scope, p *stats.Processor) {
	reportStores(named, p.Stores)
	reportWrites(named, p.Writes)

	s := named.with("group", strings.ToValidUTF8(p.Group, "?"))
	s.flag("processor_running", p.Running, "Whether Run is under way.")
	s.count("commits_total", p.Commits, "Commits or transactions that succeeded.")
	s.count("commit_failures_total", p.FailedCommits, "Commits or transactions that failed.")
	s.figure("commit_wait_seconds", p.CommitWait.Seconds(), "Time for which commits have been tried without a success.")
	s.count("rebalances_total", p.Rebalances, "Assignments received from the group.")
	s.count("buffered_bytes", p.FetchedBytes, "Fetched messages that wait for their partition.")
	s.histogram("handler_duration_seconds", p.HandlerLatency, "Time in handlers and their codecs. Quick ones are sampled.")
	for _, partition := range p.Partitions {
		number := strconv.Itoa(int(partition.Number))
		reportPartition(s.with("topic", partition.Topic).with("partition", number), partition)
		for _, in := range partition.Inputs {
			reportInput(s.with("topic", in.Topic).with("partition", number), in)
		}
	}
}

func reportPartition(s scope, p stats.Partition) {
	for _, state := range []string{stats.Restoring, stats.Running, stats.Standby} {
		s.with("state", state).flag("partition_state", state == p.State, "What the instance does with the partition.")
	}
	if p.State == stats.Standby {
		return
	}
	for _, reason := range []string{stats.ForHandler, stats.ForRetry, stats.ForOutputs, stats.ForJobs, stats.ForChangelog, stats.ForTransaction} {
		s.with("reason", reason).flag("partition_waiting", reason == p.WaitingFor, "What the oldest unmarked message waits for.")
	}
	s.figure("lag_seconds", p.Lag.Seconds(), "Age of the oldest record that is not marked.")
	s.figure("oldest_unmarked_age_seconds", p.UnmarkedFor.Seconds(), "Time since the oldest unmarked message was first taken up.")
	s.figure("broker_silence_seconds", p.Silence.Seconds(), "Time since the brokers last said where the inputs end.")
	s.count("restore_read_records", p.Restored, "Changelog offsets that the latest restore has read.")
	s.count("restore_remaining_records", max(p.ToRestore-p.Restored, 0), "Changelog offsets that the restore has yet to read.")
	s.count("cache_hits_total", p.CacheHits, "Keys that needed no read of the store.")
	s.count("cache_misses_total", p.CacheMisses, "Keys that were read from the store.")
	s.count("cache_bytes", p.CacheBytes, "Memory of the cache and its checkpoints.")
	s.count("timers_pending", p.Timers, "Timers in the store.")
	s.count("timers_fired_total", p.Firings, "Timers that have fired.")
	s.count("timer_failures_total", p.FailedFirings, "Attempts at a firing that failed.")
	s.count("timers_dead_lettered_total", p.DeadFirings, "Firings sent to a dead-letter topic.")
	if !p.Watermark.IsZero() {
		s.figure("watermark_timestamp_seconds", float64(p.Watermark.UnixMilli())/1000, "The watermark, once there is one.")
	}
}

func reportInput(s scope, in stats.Input) {
	s.count("messages_handled_total", in.Handled, "Messages handled, or passed over by an error policy.")
	s.count("replays_skipped_total", in.Replays, "Redelivered messages skipped because the table included them.")
	s.count("message_failures_total", in.Failures, "Attempts at a message that failed.")
	s.count("messages_dead_lettered_total", in.DeadLetters, "Messages sent to a dead-letter topic.")
	s.count("messages_late_total", in.Late, "Messages that came after their window had closed.")
	s.count("messages_future_total", in.Future, "Messages dated too far ahead to move the watermark.")
	if in.Chained {
		return
	}
	s.count("end_offset", in.End, "Where the partition ends.")
	s.count("fetched_offset", in.Fetched, "The next offset to fetch.")
	s.count("marked_offset", in.Marked, "The next offset that is not safe to commit.")
	s.count("committed_offset", in.Committed, "The group's offset.")
	s.flag("input_paused", in.Paused, "Whether fetching waits because the partition is slow.")
	if lag, known := in.Lag(); known {
		s.count("lag_records", lag, "The end offset less the committed one.")
	}
}

func reportView(named scope, v *stats.View) {
	reportStores(named, v.Stores)

	s := named.with("table", v.Table)
	s.count("view_lag_records", v.Lag, "Offsets of its table that the view has yet to read.")
	for _, state := range []string{"stopped", "restoring", "current", "stale"} {
		s.with("state", state).flag("view_state", state == v.State, "How far the view can be trusted.")
	}
}

func reportStores(named scope, stores []stats.Store) {
	for _, store := range stores {
		s := named.with("table", store.Table)
		s.count("store_size_bytes", store.DiskBytes, "Disk space of the local store.")
		s.count("store_stalls_total", store.Stalls, "Writes to the store that waited for the disk.")
		s.figure("store_stalled_seconds_total", store.Stalled.Seconds(), "Time that those writes waited.")
	}
}

func reportWrites(named scope, writes stats.Writes) {
	named.histogram("acknowledgement_duration_seconds", writes.Latency, "Time from a write to its report, for one write at a time.")
	for _, w := range writes.Topics {
		s := named.with("topic", w.Topic)
		s.count("writes_acknowledged_total", w.Acknowledged, "Records that the brokers have acknowledged.")
		s.count("write_failures_total", w.Failed, "Records that were refused or timed out.")
		s.count("writes_unacknowledged", w.Unacknowledged, "Records that wait for their acknowledgement.")
	}
}
