// These tests run today's code on what an earlier release's app left when it was killed.
// They know the library only by its public API, and by what it writes to the brokers.
package upgrade_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/storage"
)

func TestMain(m *testing.M) { kafkatest.Main(m, program) }

var must = kafkatest.Must

func TestAKilledAppCarriesOnFromItsStores(t *testing.T) {
	forRecordings(t, func(u *upgrade) {
		dir := u.t.TempDir()
		must(u.t, os.CopyFS(dir, u.state))
		if u.Fake != nil { // Apache Kafka truncates no compacted topic
			u.truncateSavedRows()
		}
		u.endsExact(func() {
			u.start(goka.WithStateDir(dir), goka.WithStorage(func(spec storage.Spec) (storage.Store, error) {
				store, err := storage.Pebble(spec)
				return storeWithNewIDs{store, u.ids}, err
			}))
		})
	})
}

func TestAKilledAppCarriesOnAsTwoInstancesOnEmptyDisks(t *testing.T) {
	forRecordings(t, func(u *upgrade) {
		u.endsExact(func() {
			for range 2 {
				// kfake's classic groups can hang when members join at once.
				u.start(goka.WithStateDir(u.t.TempDir()), goka.WithProperty("group.protocol", "consumer"))
			}
		})
	})
}

// A site is a cluster with the app's topics.
type site struct {
	*kafkatest.Cluster
	t *testing.T
}

// send writes messages, and then a tick to each partition of the streams. Only views are not where Java's client would put them.
func (s site) send(messages []message, tickAt time.Time) {
	var records []*kgo.Record
	counts := map[string]int32{}
	for _, m := range messages {
		if counts[m.topic] == 0 {
			counts[m.topic] = int32(len(s.Ends(m.topic)))
		}
		r := kafkatest.Keyed(m.topic, counts[m.topic], m.key, m.value)
		if m.topic == views.Name() {
			r.Partition = int32(m.key[0]) % counts[m.topic]
		}
		if m.value == deletion {
			r.Value = nil
		}
		r.Timestamp = m.at
		records = append(records, r)
	}
	for _, topic := range []string{clicks.Name(), views.Name()} {
		for partition := range counts[topic] {
			r := kafkatest.Record(topic, partition, tick, tick)
			r.Timestamp = tickAt
			records = append(records, r)
		}
	}
	s.Produce(records...)
}

func (s site) sendRound(round int) { s.send(messagesOf(round), startOf(round).Add(roundLength/2)) }

// An upgrade is a recording that has been put on the brokers.
type upgrade struct {
	site
	recording
	ids       *strings.Replacer
	truncated map[string][]*kgo.Record
	instances []*instance
}

func forRecordings(t *testing.T, test func(*upgrade)) {
	// Names of topics are part of what is stored, so the tests take turns on real brokers.
	parallel := func(t *testing.T) {
		if os.Getenv("GOKA_BROKERS") == "" {
			t.Parallel()
		}
	}
	parallel(t)
	paths, err := filepath.Glob("testdata/*.zip")
	if len(paths) == 0 {
		t.Fatal("there are no recordings:", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".zip"), func(t *testing.T) {
			parallel(t)
			u := &upgrade{site: site{kafkatest.New(t), t}, truncated: map[string][]*kgo.Record{}}
			u.recording = u.load(path)
			wantWorkInFlight(t, u.recording)
			differ := len(u.Topics[tableOf("latest")].Partitions) != len(u.Topics[tableOf("trail")].Partitions)
			if differ != strings.Contains(path, "uneven") {
				t.Fatal("two stages on one key differ in their partition counts:", differ)
			}
			u.ids = u.replay(u.recording)
			t.Cleanup(u.removeApp)
			test(u)
		})
	}
}

// wantWorkInFlight proves that the kill came at a bad time.
func wantWorkInFlight(t *testing.T, r recording) {
	t.Helper()
	uncommitted := false
	for name, topic := range r.Topics {
		if !isTable(name) && !slices.Contains(outputs, name) && r.unhandled(name) == 0 {
			t.Fatalf("%s has no unhandled messages", name)
		}
		for _, p := range topic.Partitions {
			uncommitted = uncommitted || slices.ContainsFunc(p.Runs, func(r run) bool { return r.End == open })
		}
	}
	if !uncommitted {
		t.Fatal("no transaction was open")
	}
	if len(r.Topics["woken"].visible()) > 0 {
		t.Fatal("the wall-clock timers have fired")
	}
	for _, stage := range []string{"tumbling", "coarse", "sliding", "pairs"} {
		if table := tableOf(stage); len(contents(table, r.Topics[table].visible())) == 0 {
			t.Fatalf("stage %s has nothing open", stage)
		}
	}
}

// removeApp leaves real brokers ready for the next test.
func (u *upgrade) removeApp() {
	if u.Fake != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), kafkatest.Patience)
	defer cancel()
	topics, err := u.Admin.ListTopics(ctx)
	must(u.t, err)
	for name := range topics {
		if strings.HasPrefix(name, group+".") {
			u.Own(name)
		}
	}
	_, err = u.Admin.DeleteGroup(ctx, group)
	must(u.t, err)
}

// truncateSavedRows leaves the older state only in the stores.
func (u *upgrade) truncateSavedRows() {
	for name, topic := range u.Topics {
		for number, p := range topic.Partitions {
			if p.Saved > 0 {
				u.Truncate(name, int32(number), p.Saved)
			}
		}
		u.truncated[name] = slices.DeleteFunc(topic.visible(), func(r *kgo.Record) bool { return r.Offset >= topic.Partitions[r.Partition].Saved })
	}
}

type storeWithNewIDs struct {
	storage.Store
	ids *strings.Replacer
}

func (s storeWithNewIDs) Get(key []byte) ([]byte, error) {
	value, err := s.Store.Get(key)
	if bytes.HasPrefix(value, []byte("{")) {
		value = []byte(s.ids.Replace(string(value)))
	}
	return value, err
}

type instance struct {
	log    kafkatest.Log
	cancel func()
	ended  chan struct{}
	err    error
}

func (u *upgrade) start(options ...goka.Option) {
	in := &instance{ended: make(chan struct{})}
	p, err := flow.NewProcessor(u.Brokers, secondVersion(),
		append(options, goka.WithCommitInterval(100*time.Millisecond), goka.WithLogger(slog.New(slog.NewTextHandler(&in.log, nil))))...)
	must(u.t, err)
	ctx, cancel := context.WithCancel(u.t.Context())
	in.cancel, u.instances = cancel, append(u.instances, in)
	go func() {
		defer close(in.ended)
		in.err = p.Run(ctx)
	}()
	u.t.Cleanup(func() {
		<-in.ended
		if text := in.log.String(); u.t.Failed() {
			u.t.Logf("Run returned %v, after:\n%s", in.err, text[max(0, len(text)-8000):])
		}
	})
}

// endsExact sends a round before the start, and one while the inboxes are read. The last comes when both have gone through.
func (u *upgrade) endsExact(start func()) {
	u.sendRound(u.Rounds)
	start()
	u.sendRound(u.Rounds + 1)
	u.await(batch(u.Rounds+2), tableOf("changes"), tableOf("counts"), tableOf("enriched"))
	u.send(messagesOf(u.Rounds+2), startOf(u.Rounds).Add(10*time.Minute)) // which closes all windows
	want := batch(u.Rounds + 3)
	topics := slices.Sorted(maps.Keys(want))
	u.await(want, topics...)
	for _, in := range u.instances {
		in.cancel()
	}
	for _, in := range u.instances {
		<-in.ended
		must(u.t, in.err)
	}
	for _, topic := range topics {
		if text := u.difference(topic, want); text != "" {
			u.t.Errorf("after the stop, %s", text)
		}
	}
}

// await goes by the results, and not by the app's lag, which depends on how its stages hand events on.
func (u *upgrade) await(want results, topics ...string) {
	u.t.Helper()
	var text string
	defer func() {
		if text != "" {
			u.t.Log(text)
		}
	}()
	for _, topic := range topics {
		// It waits for as long as the topic grows, since the inboxes take their time on a busy machine.
		for compared := map[int32]int64(nil); compared == nil || text != ""; text = u.difference(topic, want) {
			kafkatest.Eventually(u.t, topic+" equals the batch computation", func() bool {
				u.wantRunning()
				return !maps.Equal(u.Ends(topic), compared)
			})
			compared = u.Ends(topic)
		}
	}
}

func (u *upgrade) wantRunning() {
	for _, in := range u.instances {
		select {
		case <-in.ended:
			u.t.Fatal("Run has ended:", in.err)
		default:
		}
	}
}

func (u *upgrade) difference(topic string, want results) string {
	got := contents(topic, slices.Concat(u.truncated[topic], u.Read(topic)))
	keys := maps.Clone(got)
	maps.Copy(keys, want[topic])
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if !slices.Equal(got[key], want[topic][key]) {
			return fmt.Sprintf("%s has for key %s:\n got %q\nwant %q", topic, key, got[key], want[topic][key])
		}
	}
	return ""
}

// contents returns a table's rows without the library's bookkeeping, or a stream's events.
func contents(topic string, records []*kgo.Record) map[string][]string {
	byKey := map[string][]string{}
	for _, r := range records {
		switch key := string(r.Key); {
		case !isTable(topic) && topic != "sold":
			byKey[key] = append(byKey[key], string(r.Value))
		case len(r.Value) == 0 || strings.HasPrefix(key, "goka-"):
			delete(byKey, key)
		default:
			byKey[key] = []string{string(r.Value)}
		}
	}
	for _, values := range byKey {
		switch topic {
		case "paired": // the order of pairs depends on which side is read first
			slices.Sort(values)
		case "slid": // a window has the events of several partitions, in any order
			for i, result := range values {
				values[i] = before(result) + " " + sorted(after(result))
			}
		}
	}
	return byKey
}
