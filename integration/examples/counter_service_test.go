package examples_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka/internal/kafkatest"
)

type counter struct {
	*kafkatest.Cluster
	t *testing.T

	input, group, output, dir string
}

func (s *counter) table() string { return s.group + "-table" }

func newCounter(t *testing.T, c *kafkatest.Cluster, partitions int32) *counter {
	build(t, "counter") // before any load begins
	s := &counter{Cluster: c, t: t}
	s.group, s.dir = c.Name("counter"), t.TempDir()
	s.input, s.output = c.Create(c.Name("in"), partitions), c.Create(c.Name("out"), 2)
	c.Own(s.table())
	return s
}

// launch uses static membership, so that a successor need not wait out the session of a killed process.
func (s *counter) launch(args ...string) *kafkatest.Process {
	return example(s.t, "counter", append(args, "-brokers", strings.Join(s.Brokers, ","), "-group", s.group,
		"-input", s.input, "-output", s.output, "-dir", s.dir, "-X", "group.instance.id=only", "-X", "session.timeout.ms=6000")...).Launch()
}

func (s *counter) catchUp(args ...string) *kafkatest.Process {
	s.t.Helper()
	p := s.launch(args...)
	p.Until("the input is committed", func() bool { return s.Lag(s.group, s.input) == 0 })
	if code := p.Signal(syscall.SIGTERM); code != 0 {
		s.t.Fatalf("exit %d after SIGTERM", code)
	}
	return p
}

func (s *counter) wantCounts(times int) {
	s.t.Helper()
	counts := map[string]int{}
	for _, r := range s.Read(s.input) {
		counts[string(r.Key)] += times
	}
	if got := s.Table(s.table()); !maps.EqualFunc(got, counts, func(text string, n int) bool { return text == strconv.Itoa(n) }) {
		s.t.Fatalf("the table is\n%.1000s\nand should be\n%.1000s", fmt.Sprint(got), fmt.Sprint(counts))
	}
}

func total(offsets map[int32]int64) (sum int64) {
	for _, offset := range offsets {
		sum += offset
	}
	return sum
}

func TestCountsStayExactThroughTwentyKills(t *testing.T) {
	t.Parallel()
	s := newCounter(t, kafkatest.New(t), 4)
	s.Create(s.table(), 4, "cleanup.policy=compact")
	stopLoad := s.Load(s.input, 4)
	random, withWork := rand.New(rand.NewPCG(20, 20)), 0
	for range 20 {
		logged := total(s.Ends(s.table()))
		p := s.launch()
		logged += 5 + random.Int64N(1200) // its four claims, and then some state
		p.Until("it has logged state", func() bool { return total(s.Ends(s.table())) >= logged })
		p.Signal(syscall.SIGKILL)
		if s.Lag(s.group, s.input) > 0 {
			withWork++
		}
		if random.IntN(3) == 0 {
			kafkatest.Must(t, os.RemoveAll(s.dir))
		}
	}
	sent := stopLoad()
	s.catchUp()
	s.wantCounts(1)

	forwarded, repeats := map[string]bool{}, 0
	for _, r := range s.Read(s.output) {
		if forwarded[string(r.Value)] {
			repeats++
		}
		forwarded[string(r.Value)] = true
	}
	t.Logf("%d records, %d forwarded again, %d kills left work uncommitted", sent, repeats, withWork)
	if len(forwarded) != sent || withWork < 20 {
		t.Errorf("%d of %d records were forwarded, and %d kills left work", len(forwarded), sent, withWork)
	}
}

func TestAResetCountsAgainAndLostOffsetsStop(t *testing.T) {
	t.Parallel()
	s := newCounter(t, kafkatest.New(t), 2)
	for i := range 30 {
		s.Produce(kafkatest.Keyed(s.input, 2, fmt.Sprint("key-", i%7), ""))
	}
	s.catchUp()
	s.Reset(s.group, s.input, 0)
	s.catchUp()
	s.wantCounts(2)

	s.Forget(s.group)
	if p := s.launch(); p.ExitCode() == 0 || !p.Log.Has("there is no commit, although table "+s.table()+" was built from it") {
		t.Error("it did not stop and say why")
	}
	s.wantCounts(2)
}

func TestAnInterruptedRestoreResumes(t *testing.T) {
	t.Parallel()
	const rows, valueBytes = 45_000, 1000 // a third is more than a restore buffers
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			s := newCounter(t, kafkatest.NewFake(t), 1)
			s.Create(s.table(), 1, "cleanup.policy=compact")
			var records []*kgo.Record
			want := map[string]string{}
			for i := range rows {
				key := fmt.Sprint("key-", i%(rows/2))
				records = append(records, kafkatest.Record(s.table(), 0, key, fmt.Sprintf("%0*d", valueBytes, i)))
				if i%100 == 0 {
					s.Produce(kafkatest.Record(s.input, 0, key, ""))
					want[key] = strconv.Itoa(i + 2)
				}
			}
			s.Produce(records...)

			var reached atomic.Int64
			wall := s.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Count: -1, When: func(r kmsg.Request) bool {
				for _, topic := range r.(*kmsg.FetchRequest).Topics {
					reached.Store(topic.Partitions[0].FetchOffset)
				}
				return reached.Load() >= rows/3
			}})
			p := s.launch()
			s.Fired(wall, 3)
			p.Until("some of it is on disk", func() bool { return saved(s.dir + "/" + s.table()) })
			p.Signal(signal)
			wall.Remove()

			p = s.catchUp()
			from := 0
			if found := regexp.MustCompile(`restoring .* from=(\d+)`).FindStringSubmatch(p.Log.String()); found != nil {
				from, _ = strconv.Atoi(found[1])
			}
			if from < rows/10 || from > rows/2 {
				t.Errorf("the restore resumed at %d of %d", from, rows)
			}
			got := s.Table(s.table())
			for key := range want {
				if got[key] != want[key] {
					t.Fatalf("%s is %.20s, want %s", key, got[key], want[key])
				}
			}
		})
	}
}

// saved reports whether pebble's manifest names a table, which it does last in a flush or an ingest.
func saved(dir string) bool {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "MANIFEST") {
			if data, _ := os.ReadFile(dir + "/" + entry.Name()); strings.Contains(string(data), "key-") {
				return true
			}
		}
	}
	return false
}
