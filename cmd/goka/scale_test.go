package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

var manyKeys = flag.Int("keys", 5000, "how many keys the test of a large table has")

const (
	// memoryBound is the default budget, and what docs/production.md allows on top of it.
	memoryBound = (256 + 48) << 20

	loadedPartitions, movedPartitions = 8, 12
	peakLabel                         = "VmHWM:"
)

// Key number n has the value n+1, so a message that is lost or counted twice shows.
func largeTableKey(n int) string { return "k" + strconv.Itoa(n) }

func homeOf(key string, partitions int32) int32 {
	home, _ := record.Murmur2.Partition([]byte(key), partitions)
	return home
}

// A tally checks that each key comes once, with its value.
type tally struct {
	seen  []bool
	count int
}

func (t *tally) add(key string, value int64) error {
	n := int(value - 1)
	if n < 0 || n >= len(t.seen) || key != largeTableKey(n) || t.seen[n] {
		return fmt.Errorf("key %s has the value %d, or comes twice", key, value)
	}
	t.seen[n], t.count = true, t.count+1
	return nil
}

func (t *tally) complete() error {
	if t.count != len(t.seen) {
		return fmt.Errorf("%d keys of %d", t.count, len(t.seen))
	}
	return nil
}

type largeTable struct {
	*kafkatest.Cluster
	t                  *testing.T
	group, input, name string
}

func TestManySmallKeysLoadedByPartitionPassEachProgramWithinTheMemoryBound(t *testing.T) {
	t.Parallel()
	newCluster := kafkatest.New
	if os.Getenv("GOKA_BROKERS") == "" && *manyKeys > 1_000_000 {
		newCluster = kafkatest.NewOnDisk
	}
	c := newCluster(t)
	table := largeTable{c, t, c.Name("sums"), c.Create(c.Name("amounts"), loadedPartitions), c.Name("sums-table")}
	table.process()
	table.view()
	table.dump(loadedPartitions)
	p, began := table.program("tool", "repartition", "-brokers", table.brokers(), "-partitions", fmt.Sprint(movedPartitions), "-execute", table.group), time.Now()
	table.await("repartition", p.Launch(), began)
	table.dump(movedPartitions)
}

func (l largeTable) brokers() string { return strings.Join(l.Brokers, ",") }

func (l largeTable) program(args ...string) *kafkatest.Process {
	return kafkatest.Program(l.t, append([]string{"measured"}, args...)...)
}

// await requires a program to succeed within the bound. One that hangs is killed.
func (l largeTable) await(what string, p *kafkatest.Process, began time.Time) {
	l.t.Helper()
	defer l.killIfLate(p).Stop()
	if p.Wait(); p.ExitCode() != 0 {
		l.t.Fatalf("%s ended with %v", what, p.ProcessState)
	}
	var kilobytes int64
	_, peak, measured := strings.Cut(p.Log.String(), peakLabel)
	if measured {
		_, err := fmt.Sscan(peak, &kilobytes)
		kafkatest.Must(l.t, err)
	}
	l.t.Logf("%-11s %6.1f s, peak %3d MiB of %d", what, time.Since(began).Seconds(), kilobytes>>10, memoryBound>>20)
	build, _ := debug.ReadBuildInfo()
	if raced := slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}); kilobytes<<10 > memoryBound && !raced {
		l.t.Errorf("%s has passed the memory bound", what)
	}
}

func (l largeTable) killIfLate(p *kafkatest.Process) *time.Timer {
	return time.AfterFunc(2*time.Minute+time.Duration(*manyKeys)*100*time.Microsecond, func() { _ = p.Process.Kill() }) // its exit code tells
}

// process keeps pace with the processor, so that it sees one partition after another, and stores each in many small writes.
func (l largeTable) process() {
	p, began := l.program("processor", l.brokers(), l.t.TempDir(), l.name, l.input, l.group).Launch(), time.Now()
	const chunk = 5000
	for partition := range int32(loadedPartitions) {
		var records []*kgo.Record
		var sent int64
		for n := range *manyKeys {
			if key := largeTableKey(n); homeOf(key, loadedPartitions) == partition {
				records = append(records, kafkatest.Record(l.input, partition, key, strconv.Itoa(n+1)))
			}
			if len(records) == chunk || n == *manyKeys-1 {
				l.Produce(records...)
				records, sent = nil, sent+int64(len(records))
				p.Until(fmt.Sprint("partition ", partition, " has logged ", sent, " keys"), func() bool { return l.Ends(l.name)[partition] >= sent })
			}
		}
	}
	p.Until("all is committed", func() bool { return l.Lag(l.group, l.input) == 0 })
	kafkatest.Must(l.t, p.Process.Signal(syscall.SIGTERM))
	l.await("processor", p, began)
}

func (l largeTable) view() {
	l.await("view", l.program("view", l.brokers(), l.t.TempDir(), l.name, fmt.Sprint(*manyKeys)).Launch(), time.Now())
}

func (l largeTable) dump(partitions int32) {
	printed, err := os.CreateTemp(l.t.TempDir(), "dump")
	kafkatest.Must(l.t, err)
	defer func() { kafkatest.Must(l.t, printed.Close(), os.Remove(printed.Name())) }()
	p := l.program("tool", "dump", "-brokers", l.brokers(), l.name)
	p.Stdout = printed
	l.await("dump", p.Launch(), time.Now())

	_, err = printed.Seek(0, 0)
	lines, got := bufio.NewScanner(printed), tally{seen: make([]bool, *manyKeys)}
	for err == nil && lines.Scan() {
		var line struct {
			Partition int32
			Key       string
			Value     int64 `json:",string"`
		}
		if err = errors.Join(json.Unmarshal(lines.Bytes(), &line), got.add(line.Key, line.Value)); line.Partition != homeOf(line.Key, partitions) {
			l.t.Fatalf("this line is in the wrong one of %d partitions: %s", partitions, lines.Text())
		}
	}
	kafkatest.Must(l.t, err, lines.Err(), got.complete())
}

// programUnderTest is the tool, or one of this test's programs. Those report their own peak
// where Linux counts it, since the one that a parent is told of includes the parent's.
func programUnderTest() {
	if len(os.Args) < 3 || os.Args[1] != "measured" {
		main()
		return
	}
	os.Args = os.Args[2:]
	var err error
	switch args := os.Args; args[0] {
	case "tool":
		main()
	case "processor":
		err = sumAmounts(strings.Split(args[1], ","), args[2], goka.NewTable(args[3], codec.Int64()), args[4], args[5])
	case "view":
		keys, _ := strconv.Atoi(args[4]) // the test wrote it
		err = checkView(strings.Split(args[1], ","), args[2], goka.NewTable(args[3], codec.Int64()), keys)
	}
	if err != nil {
		log.Fatal(err)
	}
	status, _ := os.ReadFile("/proc/self/status") // which other systems lack
	if _, peak, found := strings.Cut(string(status), peakLabel); found {
		log.Print(peakLabel, strings.Fields(peak)[0])
	}
}

func sumAmounts(brokers []string, dir string, sums goka.Table[int64], input, group string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	p, err := goka.NewProcessor(brokers, goka.Define(group, sums).Input(goka.On(goka.NewStream(input, codec.Int64()), func(c *goka.Context[int64], amount int64) error {
		c.SetValue(c.Value() + amount)
		return nil
	})), goka.WithStateDir(dir))
	if err != nil {
		return err
	}
	return p.Run(ctx)
}

func checkView(brokers []string, dir string, sums goka.Table[int64], keys int) (err error) {
	view, err := goka.NewView(brokers, sums, goka.WithStateDir(dir))
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	result := make(chan error)
	go func() { result <- view.Run(ctx) }()
	defer func() {
		stop()
		err = errors.Join(err, <-result)
	}()
	if err := view.CatchUp(ctx); err != nil {
		return err
	}
	listed := tally{seen: make([]bool, keys)}
	for entry, err := range view.All() {
		if err := errors.Join(err, listed.add(entry.Key, entry.Value)); err != nil {
			return err
		}
	}
	for n := 0; n < keys; n += 97 {
		if value, _, err := view.Get(largeTableKey(n)); err != nil || value != int64(n+1) {
			return errors.Join(fmt.Errorf("key number %d has the value %d", n, value), err)
		}
	}
	return listed.complete()
}
