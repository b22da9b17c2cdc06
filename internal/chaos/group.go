//go:build unix

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	instanceCount = 3
	partitions    = 6
	oddPartitions = 4 // of an app's second input

	// patience is how long a group may go without progress, or take to catch up.
	patience = 3 * time.Minute
)

type instance struct {
	process
	name, dir string
	impaired  sync.Mutex
}

// A group is one mode's instances, with their load.
type group struct {
	settings
	topics
	cluster   *cluster
	mode      string
	instances []*instance
	traffic   *traffic
	fail      context.CancelCauseFunc

	fired    map[string]int
	withWork int
}

func runGroup(ctx context.Context, s settings, c *cluster, mode string, stream uint64) (err error) {
	g := &group{settings: s, cluster: c, mode: mode, fired: map[string]int{}}
	g.topics = topics{Group: mode, Table: mode + "-table", Output: mode + "-output", Results: mode + "-results", Inputs: [2]string{mode + "-a", mode + "-b"}}
	ctx, g.fail = context.WithCancelCause(ctx)
	defer g.fail(nil)
	if err := g.createTopics(ctx); err != nil {
		return err
	}
	if g.traffic, err = startTraffic(ctx, c, g.topics, workloads[s.workload], g.fail); err != nil {
		return err
	}
	defer g.traffic.close()
	defer func() {
		if err != nil {
			g.dumpStacks()
		}
		g.endAll(syscall.SIGKILL)
	}()
	for i := range instanceCount {
		if err := g.addInstance(i); err != nil {
			return err
		}
	}

	// A fault proves nothing on an instance that has no partitions yet.
	if err := await(ctx, patience, "all instances run partitions", g.allRun); err != nil {
		return err
	}
	if s.from != "" {
		if err := g.upgrade(ctx); err != nil {
			return err
		}
	}
	began := time.Now()
	if err := g.strike(ctx, rand.New(rand.NewPCG(s.seed, stream))); err != nil {
		return err
	}
	took := time.Since(began)
	found, err := g.settleAndCheck(ctx)
	if err != nil {
		return err
	}
	fmt.Print(g.summary(took, found))
	return found.verdict(workloads[s.workload], mode == exactlyOnceMode || workloads[s.workload].hasHazards && alwaysTransacts(mode, s.from != ""))
}

func (g *group) createTopics(ctx context.Context) (err error) {
	create := func(topic string, count int32, settings map[string]*string) {
		if err == nil {
			_, err = g.cluster.admin.CreateTopic(ctx, count, -1, settings, topic)
		}
	}
	w := workloads[g.workload]
	for _, topic := range []string{g.Output, g.Results, g.Inputs[0]} {
		create(topic, partitions, keptForGood)
	}
	if w.isApp {
		create(g.Inputs[1], oddPartitions, keptForGood)
	} else {
		create(g.Inputs[1], partitions, keptForGood)
	}
	if w.tableSettings != nil {
		create(g.Table, partitions, w.tableSettings)
	}
	if g.uneven {
		for stage, count := range unevenStages {
			create(g.Group+"."+stage+".table", count, map[string]*string{"cleanup.policy": new("compact")})
		}
	}
	return err
}

func (g *group) addInstance(number int) error {
	in := &instance{name: fmt.Sprint(g.mode, "-", number)}
	in.dir = filepath.Join(g.dir, in.name)
	properties := append([]string{"client.id=" + in.name}, g.properties...)
	if !slices.Contains(properties, "group.protocol=consumer") { // there the brokers set it
		properties = append(properties, fmt.Sprint("session.timeout.ms=", g.session.Milliseconds()))
	}
	if g.static {
		properties = append(properties, "group.instance.id="+in.name)
	}
	encoded, err := json.Marshal(instanceSettings{
		topics: g.topics, Workload: g.workload, Brokers: g.cluster.addresses, Dir: in.dir,
		Mode: g.mode, Standby: number == 0, Upgrade: g.from != "", Session: g.session, Properties: properties,
	})
	if err != nil {
		return err
	}
	in.process = process{command: []string{cmp.Or(g.from, g.program)}, env: []string{instanceVariable + "=" + string(encoded)}, log: in.dir + ".log", died: g.fail}
	g.instances = append(g.instances, in)
	return in.start()
}

func (g *group) allRun() bool {
	return !slices.ContainsFunc(g.instances, func(in *instance) bool {
		log, _ := os.ReadFile(in.log) // it is read again
		return !bytes.Contains(log, []byte("state=running"))
	})
}

// dumpStacks ends the instances with their goroutines in their logs, which is what explains a hang.
func (g *group) dumpStacks() {
	for _, in := range g.instances {
		in.signal(syscall.SIGCONT)
	}
	g.endAll(syscall.SIGQUIT)
}

func (g *group) endAll(signal syscall.Signal) {
	for _, in := range g.instances {
		in.end(signal)
	}
}

// strike fires faults, which may overlap, and returns when all have healed.
func (g *group) strike(ctx context.Context, random *rand.Rand) error {
	var lots []fault
	for _, f := range g.kinds {
		lots = append(lots, slices.Repeat([]fault{f}, f.weight)...)
	}
	var healing sync.WaitGroup
	defer healing.Wait()
	part := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	for g.withWork < g.faults {
		f := lots[random.IntN(len(lots))]
		s := strike{
			cluster: g.cluster, instance: g.instances[random.IntN(instanceCount)], broker: random.IntN(brokerCount),
			short: part(g.session / 2), long: g.session + time.Second + part(g.session/2),
		}
		sleep(ctx, part(g.session/2))
		target := &s.instance.impaired
		if f.onBroker {
			target = &g.cluster.impaired
		}
		target.Lock()
		// Faults that left no room for work would prove nothing.
		before := g.traffic.delivered()
		if err := await(ctx, patience, "the group makes progress", func() bool { return g.traffic.delivered() > before }); err != nil {
			target.Unlock()
			return err
		}
		g.fired[f.name]++
		if g.traffic.outstanding() > 0 {
			g.withWork++
		}
		fmt.Fprintf(os.Stderr, "%s %s %d: %s (%s, broker %d)\n", time.Now().Format(time.TimeOnly), g.mode, g.withWork, f.name, s.instance.name, s.broker)
		healing.Go(func() {
			defer target.Unlock()
			if err := f.fire(ctx, s); err != nil {
				g.fail(err)
			}
		})
	}
	return nil
}

// settleAndCheck checks the table twice: as any consumer reads it, and then as
// instances restore it onto empty disks.
func (g *group) settleAndCheck(ctx context.Context) (findings, error) {
	g.traffic.stopLoad()
	found, err := g.settle(ctx)
	if err != nil || found.faulty || found.updates.lost+found.updates.repeated > 0 {
		return found, err
	}
	g.endAll(syscall.SIGTERM)
	for _, in := range g.instances {
		if err := errors.Join(os.RemoveAll(in.dir), in.start()); err != nil {
			return found, err
		}
	}
	g.traffic.send(ctx, rounds+workloads[g.workload].trailing) // so each key's restored state is logged again
	if found, err = g.settle(ctx); err != nil {
		return found, err
	}
	g.endAll(syscall.SIGTERM)
	return g.check(ctx)
}

// settle allows for timers, and for a former owner's last write to land and be repaired.
func (g *group) settle(ctx context.Context) (found findings, err error) {
	if err := g.catchUp(ctx); err != nil {
		return found, err
	}
	_ = await(ctx, patience/4, "", func() bool { // the verdict says what is left
		found, err = g.check(ctx)
		return err != nil || found.updates.lost+found.outputs.lost == 0 && !found.faulty
	})
	return found, err
}

// catchUp goes by the inputs alone. How an app hands events on is its own matter, so only its results show when it is done.
func (g *group) catchUp(ctx context.Context) error {
	if err := g.traffic.producer.Flush(ctx); err != nil {
		return context.Cause(ctx)
	}
	return await(ctx, patience, "the group has committed all of its input", func() bool {
		ends, err := g.cluster.admin.ListEndOffsets(ctx, g.Inputs[:]...)
		commits, fetchErr := g.cluster.admin.FetchOffsets(ctx, g.Group)
		done := errors.Join(err, fetchErr, ends.Error()) == nil
		for _, input := range g.Inputs {
			for p, end := range ends[input] {
				done = done && commits[input][p].At == end.Offset
			}
		}
		return done
	})
}

func (g *group) summary(took time.Duration, found findings) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s mode: %d faults fired while work remained, in %s\n", g.mode, g.withWork, took.Round(time.Second))
	for _, name := range slices.Sorted(maps.Keys(g.fired)) {
		fmt.Fprintf(&text, "  %4d × %s\n", g.fired[name], name)
	}
	var logs []byte
	for _, in := range g.instances {
		log, _ := os.ReadFile(in.log) // only for the counts below
		logs = append(logs, log...)
	}
	fmt.Fprintf(&text, "  the instances logged %d lost partitions, %d late writes noticed and %d replays that fences cut short\n",
		strings.Count(string(logs), "lost=true"), strings.Count(string(logs), "someone else has written"), strings.Count(string(logs), "skipped redelivered"))
	fmt.Fprintf(&text, "  %d messages; updates: %d lost, %d repeated, %d reordered; outputs: %d lost, %d repeated, %d reordered; %d stale records\n",
		found.messages, found.updates.lost, found.updates.repeated, found.updates.reordered, found.outputs.lost, found.outputs.repeated,
		found.outputs.reordered, found.stale)
	text.WriteString(found.audit)
	return text.String()
}
