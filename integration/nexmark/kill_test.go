package nexmark_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/goka/goka"
	"github.com/goka/goka/demo"
	"github.com/goka/goka/examples/nexmark/job"
	"github.com/goka/goka/examples/nexmark/queries"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
)

// serve runs all queries over one topic, until it is killed. It is a static member, so its successor need not wait for a timeout.
func serve(brokers, input, member, dir string) {
	slog.SetLogLoggerLevel(slog.LevelWarn)
	for _, q := range queries.All {
		name := input + "-" + q.Name
		p, err := flow.NewProcessor(strings.Split(brokers, ","), q.App(name, input, name+".rows"),
			goka.WithStateDir(filepath.Join(dir, name)), goka.WithProperty("group.protocol", "classic"),
			goka.WithProperty("group.instance.id", member), goka.WithProperty("heartbeat.interval.ms", "300"),
			goka.WithPartitionChanges(func(c goka.PartitionChange) { fmt.Println(name, c.Partition, c.State) }))
		if err != nil {
			log.Fatal(err)
		}
		go func() { log.Fatal(p.Run(context.Background())) }()
	}
	select {}
}

// tasks returns those of a job's tasks that an instance has last reported as running.
func tasks(instance *kafkatest.Process, j *job.Job) (running []int32) {
	reports := instance.Out.String()
	for task := range int32(job.Partitions) {
		prefix := fmt.Sprint(j.Name, " ", task, " ")
		if last := strings.LastIndex(reports, prefix); last >= 0 && strings.HasPrefix(reports[last:], fmt.Sprint(prefix, goka.PartitionRunning)) {
			running = append(running, task)
		}
	}
	return running
}

func TestAllQueriesSurviveTheKillOfOneOfTwoInstances(t *testing.T) {
	if testing.Short() {
		t.Skip("runs two dozen processors")
	}
	t.Parallel()
	kafka := kafkatest.New(t)
	input := kafka.Create(kafka.Name("nexmark"), job.Partitions)
	start := func(member string) *kafkatest.Process {
		return kafkatest.Program(t, strings.Join(kafka.Brokers, ","), input, member, t.TempDir()).Launch()
	}
	kafkatest.Must(t, demo.Run(kafka.Brokers, func(ctx context.Context, c *demo.Cluster) error {
		ctx, cancel := context.WithTimeout(ctx, 6*kafkatest.Patience)
		defer cancel()
		var jobs []*job.Job
		for _, q := range queries.All {
			j, err := job.New(c, q, input+"-"+q.Name)
			kafkatest.Must(t, err)
			defer func() { kafkatest.Must(t, j.Close()) }()
			j.Input, jobs = input, append(jobs, j)
			kafkatest.Must(t, j.Create(ctx, j.Output))
		}
		all := func(holds func(*job.Job) bool) bool {
			return !slices.ContainsFunc(jobs, func(j *job.Job) bool { return !holds(j) })
		}
		events := awkwardEvents(7, 60)
		unsent := events
		send := func(count int) {
			kafkatest.Must(t, jobs[0].Send(ctx, unsent[:count]))
			unsent = unsent[count:]
		}

		victim, survivor := start("a"), start("b")
		send(len(events) / 2)
		for _, j := range jobs {
			victim.Until("both instances have committed state of "+j.Query.Name, func() bool {
				return len(tasks(victim, j)) == job.Partitions/2 && len(tasks(survivor, j)) == job.Partitions/2 && kafka.Lag(j.Name, input) == 0
			})
		}

		// The victim is frozen as soon as there are new outputs. It is let go on if it has finished any query's events by then.
		hasWork := func(j *job.Job) bool {
			committed, ends := kafka.Committed(j.Name, input), kafka.Ends(input)
			return slices.ContainsFunc(tasks(victim, j), func(task int32) bool { return committed[task] < ends[task] })
		}
		for caught := false; !caught; caught = all(hasWork) {
			if len(unsent) < 200 {
				t.Fatal("the victim was never caught at work on all queries")
			}
			kafkatest.Must(t, victim.Process.Signal(syscall.SIGCONT))
			before := kafka.Ends(jobs[0].Output)
			send(100)
			victim.Until("q1 has new outputs", func() bool { return !maps.Equal(kafka.Ends(jobs[0].Output), before) })
			kafkatest.Must(t, victim.Process.Signal(syscall.SIGSTOP))
		}
		if code := victim.Signal(os.Kill); code != -1 || !all(hasWork) {
			t.Fatalf("the victim has exited with %d, or has left no work in some query", code)
		}

		successor := start("a") // on an empty disk
		send(len(unsent))
		latest := latestOf(events)
		kafkatest.Must(t, jobs[0].End(ctx, latest))
		for _, j := range jobs {
			kafkatest.Must(t, j.AwaitEnd(ctx, latest))
			rows, err := j.Rows(ctx)
			kafkatest.Must(t, err)
			sameRows(t, j.Query, rows, j.Query.Answer(events))
		}
		if survivor.Signal(os.Kill) != -1 || successor.Signal(os.Kill) != -1 {
			t.Error("an instance has ended by itself")
		}
		return nil
	}))
}
