package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/goka/goka/internal/stats"
)

const (
	stalledAfter        = 5 * time.Second
	cutOffAfter         = 10 * time.Second
	commitsStoppedAfter = 10 * time.Second // a rebalance holds them up too
	behindAfter         = 30 * time.Second

	maxNamedTopics = 3
)

// stuckAfter is well above the ten seconds that a checkpoint may fill for. Tests lower it.
var stuckAfter = 20 * time.Second

// diagnose says why a partition does not keep up, if it does not. The reason has no
// figure of the partition's own, so the verdict can group those that share one.
func diagnose(owner *stats.Processor, p stats.Partition) (_ cause, reason string) {
	stalled := slices.IndexFunc(p.Inputs, func(in stats.Input) bool { return in.StalledFor >= stalledAfter })
	switch {
	case p.UnmarkedFor >= stuckAfter:
		return stuck, "waiting for " + awaited(owner, p.WaitingFor)
	case p.Silence >= cutOffAfter:
		return outOfTouch, "the brokers do not say where the inputs end; see the last errors"
	case stalled >= 0:
		return fetchesStalled, "nothing can be fetched from " + printable(p.Inputs[stalled].Topic) + ", although it has more records"
	case p.Lag >= behindAfter && p.State == stats.Restoring:
		return behind, "waiting for the restore"
	case p.Lag >= behindAfter && p.HeldBack:
		return behind, "waiting for the event time of other partitions, which may be slow or empty"
	case p.Lag >= behindAfter:
		return behind, "working through a backlog"
	default:
		return cause{}, ""
	}
}

func paceOf(c cause) string {
	return cmp.Or(map[cause]string{stuck: "stuck", fetchesStalled: "stuck", outOfTouch: "unknown", behind: "behind"}[c], "ok")
}

func awaited(p *stats.Processor, waitingFor string) string {
	isTable := func(topic string) bool { return topic == p.Graph.Table }
	switch waitingFor {
	case stats.ForHandler:
		return "a handler that has not returned"
	case stats.ForRetry:
		return "the retry of a failed message; see the last errors"
	case stats.ForOutputs:
		return "outputs" + unacknowledged(p.Writes, func(topic string) bool { return !isTable(topic) })
	case stats.ForChangelog:
		return "the changelog" + unacknowledged(p.Writes, isTable)
	case stats.ForTransaction:
		return "the transaction" + unacknowledged(p.Writes, func(string) bool { return true })
	default:
		return strings.ReplaceAll(waitingFor, "_", " ")
	}
}

// unacknowledged names the suspects with the most open writes first, since a healthy topic has a few too.
func unacknowledged(w stats.Writes, suspect func(topic string) bool) string {
	open := slices.DeleteFunc(slices.Clone(w.Topics), func(t stats.TopicWrites) bool { return t.Unacknowledged == 0 || !suspect(t.Topic) })
	if len(open) == 0 {
		return ""
	}
	slices.SortStableFunc(open, func(a, b stats.TopicWrites) int { return cmp.Compare(b.Unacknowledged, a.Unacknowledged) })
	named := each(open[:min(len(open), maxNamedTopics)], func(t stats.TopicWrites) string {
		return fmt.Sprintf("%s (%d)", printable(t.Topic), t.Unacknowledged)
	})
	return "; unacknowledged writes to " + strings.Join(named, ", ")
}
