package job

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/demo"
	"github.com/goka/goka/examples/nexmark/queries"
	"github.com/goka/goka/window"
)

// AwaitEnd returns when the output is complete, given the latest event's time.
// That the app has no lag is not enough, since windows and
// Throttle hold results back. So it goes from stage to stage: once nothing more can reach one, it waits until
// that has let go of all. A stage commits its table together with what it sends on, so nothing is between the two.
func (j *Job) AwaitEnd(ctx context.Context, latest time.Time) error {
	conditions := []func(context.Context) (bool, error){j.caughtUp}
	for _, stage := range j.Query.Windows {
		conditions = append(conditions, func(ctx context.Context) (bool, error) { return j.windowsClosed(ctx, stage, latest) }, j.caughtUp)
	}
	if j.Query.Throttled != "" {
		conditions = append(conditions, j.throttlePassed)
	}
	for len(conditions) > 0 {
		holds, err := conditions[0](ctx)
		switch {
		case err != nil:
			return err
		case holds:
			conditions = conditions[1:]
		default:
			time.Sleep(100 * time.Millisecond)
		}
	}
	return nil
}

// caughtUp reads the commits first. All that their transactions have sent on then lies below the inboxes' ends.
func (j *Job) caughtUp(ctx context.Context) (bool, error) {
	commits, err := j.admin.FetchOffsets(ctx, j.Name)
	if errors.Is(err, kerr.GroupIDNotFound) || err == nil && commits[j.Input] == nil { // the app has yet to start
		return false, nil
	} else if err != nil {
		return false, err
	}
	read := slices.DeleteFunc(slices.Collect(maps.Keys(commits)), func(topic string) bool { return strings.HasSuffix(topic, ".table") })
	ends, err := j.admin.ListEndOffsets(ctx, read...)
	caughtUp := len(ends) == len(read)
	ends.Each(func(end kadm.ListedOffset) {
		commit, _ := commits.Lookup(end.Topic, end.Partition)
		caughtUp = caughtUp && end.Err == nil && commit.At >= end.Offset
	})
	return caughtUp, err
}

// windowsClosed passes over the window of the events that end the partitions, which nothing closes.
func (j *Job) windowsClosed(ctx context.Context, stage string, latest time.Time) (bool, error) {
	closed := true
	err := demo.Each(ctx, j.Cluster, goka.NewTable(j.table(stage), window.Codec(codec.Bytes())), func(_ string, state window.State[[]byte]) {
		for _, open := range state.Open() {
			closed = closed && open.End.After(latest.Add(queries.EndAfter))
		}
	})
	return closed, err
}

// throttlePassed compares two tables, since that of a Throttle has what it has passed on.
func (j *Job) throttlePassed(ctx context.Context) (bool, error) {
	read := func(stage string) (map[string]string, error) {
		rows := map[string]string{}
		return rows, demo.Each(ctx, j.Cluster, goka.NewTable(j.table(stage), codec.Bytes()), func(key string, row []byte) { rows[key] = string(row) })
	}
	before, beforeErr := read(j.Query.Throttled)
	after, err := read(queries.LastStage)
	return maps.Equal(before, after), errors.Join(beforeErr, err)
}

func (j *Job) table(stage string) string { return j.Name + "." + stage + ".table" }
