//go:build linux

package integration_test

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/wait"
	"github.com/goka/goka/window"
)

var endurance = flag.Duration("endure", 0, "for how long TestALongRunStaysFlat runs, on the brokers in GOKA_BROKERS")

const (
	enduranceKeys, messagesPerTick = 5000, 100
	enduranceTick                  = 100 * time.Millisecond
	periods, rebalancesPerPeriod   = 6, 20 // the first two periods are the warm-up
)

// serve runs a graph and an app, whose state is bounded, until ctx ends.
func (a *app) serve(ctx context.Context, dir string) {
	latest := goka.NewList("latest", codec.String())
	g := goka.Define(a.group, a.counts).Keep(latest).
		Input(goka.On(a.in, func(ctx *goka.Context[int64], value string) error {
			latest.Of(ctx).Append(value)
			latest.Of(ctx).KeepLast(20)
			ctx.SetTimer("quiet", ctx.Now().Add(time.Second))
			return count(ctx, value)
		}).Rekey(func(key, _ string) string { return "by-" + key })).
		OnTimer(func(*goka.Context[int64], goka.Timer) error { return nil })
	pipeline := flow.NewApp(a.group + "-app")
	perWindow := flow.AggregateWindows("windows", flow.From(pipeline, a.in), window.Count[string](window.Tumbling(10*time.Second), time.Second), codec.Int64())
	flow.Count("closed", perWindow.Final)

	options := []goka.Option{goka.WithStateDir(dir), goka.WithMemoryBudget(64 << 20), goka.WithLogger(slog.New(slog.DiscardHandler))}
	graph, err := goka.NewProcessor(a.Brokers, g, options...)
	must(a.t, err)
	app, err := flow.NewProcessor(a.Brokers, pipeline, options...)
	must(a.t, err)
	var running sync.WaitGroup
	for _, p := range []*goka.Processor{graph, app} {
		running.Go(func() {
			if err := p.Run(ctx); err != nil {
				a.t.Error(err)
			}
		})
	}
	running.Wait()
}

// usage measures this process, and the disk of the instance that stays.
func (a *app) usage() map[string]float64 {
	status, err := os.ReadFile("/proc/self/status")
	files, filesErr := os.ReadDir("/proc/self/fd")
	must(a.t, err, filesErr)
	fields := strings.Fields(string(status))
	number := func(name string) float64 {
		n, err := strconv.ParseFloat(fields[slices.Index(fields, name)+1], 64)
		must(a.t, err)
		return n
	}
	usage := map[string]float64{"memory MB": number("VmRSS:") / 1000, "threads": number("Threads:"), "open files": float64(len(files))}
	must(a.t, filepath.WalkDir(a.dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil { // or a compaction has removed it
			usage["disk MB"] += float64(info.Size()) / 1e6
		}
		return nil
	}))
	return usage
}

// One instance stays, and a second joins and leaves again and again. Both are in this process, so that what a closed one leaks shows too.
func TestALongRunStaysFlat(t *testing.T) {
	if *endurance == 0 || os.Getenv("GOKA_BROKERS") == "" {
		t.Skip("needs -endure, and brokers that are not in this process")
	}
	a := appOn(t, kafkatest.New(t), 6)
	ctx, stop := context.WithCancel(t.Context())
	loading, stopLoad := context.WithCancel(ctx)
	var running, load sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { a.serve(ctx, a.dir) })
	sent, all := 0, keys(enduranceKeys, enduranceKeys)
	load.Go(func() {
		for ; wait.Sleep(loading, enduranceTick) == nil; sent += messagesPerTick {
			a.send(all[sent%enduranceKeys:][:messagesPerTick]...)
		}
	})

	samples, guestDir, turn := map[string][]float64{}, t.TempDir(), *endurance/periods/rebalancesPerPeriod
	for range periods * rebalancesPerPeriod / 2 {
		visit, leave := context.WithTimeout(ctx, turn)
		a.serve(visit, guestDir)
		leave()
		time.Sleep(turn)
		for name, figure := range a.usage() {
			samples[name] = append(samples[name], figure)
		}
	}
	stopLoad()
	load.Wait()

	for _, name := range slices.Sorted(maps.Keys(samples)) {
		var medians []float64
		for period := range slices.Chunk(samples[name], rebalancesPerPeriod/2) {
			medians = append(medians, slices.Sorted(slices.Values(period))[len(period)/2])
		}
		t.Logf("%s, the median of each period: %.1f", name, medians)
		if warm := max(medians[2], medians[3]); medians[periods-1] > 1.15*warm {
			t.Errorf("%s has grown", name)
		}
	}
	eventually(t, "all is counted", func() bool { return a.Lag(a.group, a.in.Name()) == 0 && a.Lag(a.group, a.Own(a.group+"-loop")) == 0 })
	// The changelog has millions of records by now, too many for a.Table and its deadline.
	counts := map[string]int{}
	must(t, kafkatest.ReadAll(ctx, a.counts.Name(), func(r *kgo.Record) error {
		if key := string(r.Key); strings.HasPrefix(key, "by-") {
			counts[key], _ = strconv.Atoi(string(r.Value)) // anything else counts as 0, and fails below
		}
		return nil
	}, kgo.SeedBrokers(a.Brokers...)))
	counted := 0
	for _, n := range counts {
		counted += n
	}
	equal(t, fmt.Sprint("the count of ", sent, " messages"), counted, sent)
	t.Logf("%d messages are counted, through %d rebalances", counted, periods*rebalancesPerPeriod)
}
