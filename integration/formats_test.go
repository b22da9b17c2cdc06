package integration_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

var recordTo = flag.String("record", "", "record what this release stores in a new `directory` under testdata/formats")

// A recording is what a release left on the brokers when it crashed: its changelog
// and its store are ahead of its commits. No recording may ever be changed.
type recording struct {
	TopicIDs map[string]string
	Commits  []record.Commit
	Records  []recordedRecord
}

type recordedRecord struct {
	Topic      string
	Partition  int32
	Timestamp  time.Time
	Key, Value []byte
	Headers    []kgo.RecordHeader
}

const century = 100 * 365 * 24 * time.Hour

var newYear = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// An archive is a group that stores some of everything.
type archive struct {
	*app
	rekeyed, notices goka.Stream[string]
}

func newArchive(t *testing.T) archive {
	t.Parallel()
	a := archive{app: &app{Cluster: kafkatest.NewFake(t), t: t, group: "archive", dir: t.TempDir(), partitions: 2}}
	stream := func(name string) goka.Stream[string] {
		return goka.NewStream(a.Create(name, a.partitions, "retention.ms=-1"), codec.String())
	}
	a.in, a.rekeyed, a.notices = stream("commands"), stream("rekeyed"), stream("notices")
	stream("archive-loop")
	a.counts = goka.NewTable(a.Create("archive-table", a.partitions, "cleanup.policy=compact", fmt.Sprint("delete.retention.ms=", century.Milliseconds())), codec.Int64())
	return a
}

func (a archive) kept() []string {
	return []string{a.in.Name(), a.rekeyed.Name(), "archive-loop", a.counts.Name()}
}

// graph takes the first word of a message as its command, and all of it as its id.
func (a archive) graph(timeToLive time.Duration) *goka.Graph[int64] {
	obey := func(ctx *goka.Context[int64], text string) error {
		switch command, _, _ := strings.Cut(text, " "); command {
		case "add":
			ctx.SetValue(ctx.Value() + 1)
		case "delete":
			ctx.Delete()
		case "remind":
			ctx.SetTimer("wall", ctx.Now().Add(20*time.Second))
			ctx.SetEventTimer("event", newYear.Add(time.Hour))
		case "shelve":
			shelve(ctx, text)
		case "list":
			ctx.Emit(a.notices.Message(ctx.Key(), listShelved(ctx)))
		case "tell":
			ctx.Emit(a.notices.Message(ctx.Key(), fmt.Sprint(ctx.Exists(), " ", ctx.Value(), " at ", ctx.Watermark().Sub(newYear))))
		}
		return nil
	}
	itself := func(text string) string { return text }
	return goka.Define(a.group, goka.NewTable(a.counts.Name(), codec.Int64(), goka.TimeToLive(timeToLive))).
		Keep(shelf, shelvedAt, shelvings).
		Input(goka.On(a.in, obey).Dedup(century).DedupBy(century, itself), goka.On(a.rekeyed, obey).Rekey(func(_, _ string) string { return "total" })).
		OnTimer(func(ctx *goka.Context[int64], timer goka.Timer) error {
			ctx.Emit(a.notices.Message(ctx.Key()+" "+timer.Name, "fired"))
			return nil
		}).Output(a.notices).IdleTimeout(200 * time.Millisecond)
}

var (
	shelf     = goka.NewMap[string]("shelf", codec.String())
	shelvedAt = goka.NewMap[time.Time]("shelved-at", codec.Int64(), goka.EntryTimeToLive(century))
	shelvings = goka.NewList("shelvings", codec.String())
)

// shelve leaves some entries spilled, some removed and some pending, if it is called often enough.
func shelve(ctx *goka.Context[int64], text string) {
	index := shelvings.Of(ctx).Append(text)
	shelvings.Of(ctx).KeepLast(3)
	shelf.Of(ctx).Put(text, strings.Repeat("x", 100))
	shelvedAt.Of(ctx).Put(newYear.Add(time.Duration(index)), index)
}

func listShelved(ctx *goka.Context[int64]) string {
	return fmt.Sprint(len(maps.Collect(shelf.Of(ctx).All())), " ", len(maps.Collect(shelvedAt.Of(ctx).All())), " ", maps.Collect(shelvings.Of(ctx).All()))
}

func (a archive) command(key, text string, after time.Duration, id ...string) *kgo.Record {
	r := kafkatest.Keyed(a.in.Name(), a.partitions, key, text)
	r.Timestamp = newYear.Add(after)
	for _, value := range id {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: "goka-id", Value: []byte(value)})
	}
	return r
}

func (a archive) settle(p *instance) {
	p.caughtUp(a.rekeyed.Name())
	p.caughtUp("archive-loop")
}

func (a archive) topicIDs() map[string]string {
	topics, err := a.Admin.ListTopics(a.t.Context(), a.kept()...)
	must(a.t, err, topics.Error())
	ids := map[string]string{}
	for name, topic := range topics {
		ids[name] = strings.TrimRight(topic.ID.String(), "=")
	}
	return ids
}

func (a archive) commits() (commits []record.Commit) {
	found, err := a.Admin.FetchOffsets(a.t.Context(), a.group)
	must(a.t, err)
	for _, o := range found.Sorted() {
		commits = append(commits, record.Commit{Topic: o.Topic, Partition: o.Partition, Offset: o.At, Metadata: o.Metadata})
	}
	return commits
}

func TestRecordWhatThisReleaseStores(t *testing.T) {
	if *recordTo == "" {
		t.Skip("needs -record")
	}
	dir := filepath.Join("testdata/formats", *recordTo)
	must(t, os.Mkdir(dir, 0o777))
	a := newArchive(t)
	toTotal := func() *kgo.Record {
		r := kafkatest.Keyed(a.rekeyed.Name(), a.partitions, "any", "add")
		r.Timestamp = newYear
		return r
	}
	a.Produce(a.command("fleeting", "add", 0))
	a.catchUp(a.graph(20 * time.Second))

	p := a.start(a.graph(century))
	a.Produce(a.command("old", "add", time.Minute), a.command("", "add", time.Minute), a.command("\xff\x00", "add", time.Minute),
		a.command("busy", "add 1", time.Minute, "f-7-0/5"), a.command("gone", "add", time.Minute), a.command("valueless", "remind", time.Minute), toTotal())
	for i := range 100 { // more ids than a key's metadata holds
		a.Produce(a.command("shelved", fmt.Sprint("shelve ", i), time.Minute))
	}
	a.settle(p)
	p.until("entries are spilled", func() bool {
		return slices.ContainsFunc(a.Read(a.counts.Name()), func(r *kgo.Record) bool { return bytes.HasPrefix(r.Key, []byte("goka-entry-")) })
	})
	p.until("the watermarks are committed", func() bool {
		return !slices.ContainsFunc(a.commits(), func(c record.Commit) bool {
			return !strings.Contains(c.Metadata, fmt.Sprint(`"watermark":`, newYear.Add(time.Minute).UnixMilli()))
		})
	})
	p.stop()
	r := recording{TopicIDs: a.topicIDs(), Commits: a.commits()}

	a.Produce(a.command("busy", "add 2", 0), a.command("gone", "delete", 0), a.command("fenced", "add", 0), a.command("shelved", "shelve 100", 0), toTotal())
	p = a.start(a.graph(century))
	a.settle(p)
	p.stop()
	// The loop remembers a sender only for a week, so a message that it has had must not be sent again.
	for i, c := range a.commits() {
		if c.Topic == a.rekeyed.Name() {
			r.Commits[i] = c
		}
	}
	waiting := a.Read("archive-loop")[0]
	waiting.Headers = slices.DeleteFunc(waiting.Headers, func(h kgo.RecordHeader) bool { return h.Key == "goka-id" })
	a.Produce(waiting)
	for _, topic := range a.kept() {
		for _, k := range a.Read(topic) {
			r.Records = append(r.Records, recordedRecord{k.Topic, k.Partition, k.Timestamp.UTC(), k.Key, k.Value, k.Headers})
		}
	}
	text, err := json.MarshalIndent(r, "", "\t")
	must(t, err, os.WriteFile(filepath.Join(dir, "kafka.json"), append(text, '\n'), 0o666), os.CopyFS(filepath.Join(dir, "state"), os.DirFS(a.dir)))
}

// replay puts a recording on the brokers. They choose new topic ids, so those are swapped in.
func (a archive) replay(dir string) (r recording, ids *strings.Replacer) {
	text, err := os.ReadFile(filepath.Join(dir, "kafka.json"))
	must(a.t, err, json.Unmarshal(text, &r))
	var pairs []string
	for name, id := range a.topicIDs() {
		pairs = append(pairs, r.TopicIDs[name], id)
	}
	ids = strings.NewReplacer(pairs...)
	for _, k := range r.Records {
		a.Produce(&kgo.Record{Topic: k.Topic, Partition: k.Partition, Timestamp: k.Timestamp, Key: k.Key, Value: k.Value, Headers: k.Headers})
	}
	var offsets kadm.Offsets
	for _, c := range r.Commits {
		offsets.Add(kadm.Offset{Topic: c.Topic, Partition: c.Partition, At: c.Offset, LeaderEpoch: -1, Metadata: ids.Replace(c.Metadata)})
	}
	must(a.t, a.Admin.CommitAllOffsets(a.t.Context(), a.group, offsets))
	return r, ids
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

func TestWhatEachReleaseStoredOpensWhole(t *testing.T) {
	t.Parallel()
	dirs, err := filepath.Glob("testdata/formats/*")
	must(t, err)
	equal(t, "there are recordings", len(dirs) > 0, true)
	for _, dir := range dirs {
		t.Run(filepath.Base(dir)+" from the changelog", func(t *testing.T) {
			a := newArchive(t)
			a.replay(dir)
			a.wantAllRemembered(dir, storage.Pebble)
		})
		t.Run(filepath.Base(dir)+" from the store", func(t *testing.T) {
			a := newArchive(t)
			r, ids := a.replay(dir)
			must(t, os.CopyFS(a.dir, os.DirFS(filepath.Join(dir, "state"))))
			for _, c := range r.Commits { // so that only the store has the older state
				if c.Topic != a.in.Name() {
					continue
				}
				m, _, err := record.ParseMetadata(c.Metadata)
				must(t, err)
				equal(t, "the commit has a tail", m.Tail.Offset > 0, true)
				a.Truncate(a.counts.Name(), c.Partition, m.Tail.Offset)
			}
			a.wantAllRemembered(dir, func(spec storage.Spec) (storage.Store, error) {
				store, err := storage.Pebble(spec)
				return storeWithNewIDs{store, ids}, err
			})
		})
	}
}

// lineages returns that of each commit. An offset that is taken as set by someone else starts a new one.
func (a archive) lineages() (lineages []uint64) {
	for _, c := range a.commits() {
		m, _, err := record.ParseMetadata(c.Metadata)
		must(a.t, err)
		lineages = append(lineages, m.Lineage)
	}
	return lineages
}

func (a archive) wantAllRemembered(dir string, open storage.Opener) {
	recorded := a.lineages()
	rebuilds, store := countingRemovals(open)
	p := a.start(a.graph(century), store)
	a.settle(p)
	p.until("the wall clock has caught up", func() bool {
		return a.Table(a.notices.Name())["valueless wall"] != "" && a.Table(a.counts.Name())["fleeting"] == ""
	})
	a.Produce(a.command("busy", "add 1", 0), a.command("busy", "add 3", 0, "f-7-0/5"), a.command("busy", "add 4", 0, "f-4-0/4")) // all repeats
	want := map[string]string{
		"old": "true 1 at 1m0s", "": "true 1 at 1m0s", "\xff\x00": "true 1 at 1m0s", "busy": "true 2 at 1m0s", "fenced": "true 1 at 1m0s", "total": "true 3 at 1m0s",
		"gone": "false 0 at 1m0s", "fleeting": "false 0 at 1m0s", "valueless": "false 0 at 1m0s",
	}
	for key := range want {
		a.Produce(a.command(key, "tell", 0))
	}
	if filepath.Base(dir) != "v1" {
		a.Produce(a.command("shelved", "shelve 99", 0), a.command("shelved", "list", 0)) // the first is a repeat
		want["shelved"] = "101 101 map[98:shelve 98 99:shelve 99 100:shelve 100]"
	}
	a.settle(p)
	want["valueless wall"] = "fired"
	equal(a.t, "what the handlers saw", a.Table(a.notices.Name()), want)

	a.Produce(a.command("valueless", "pass time", time.Hour))
	p.until("the event timer fires", func() bool { return a.Table(a.notices.Name())["valueless event"] != "" })
	p.stop()
	equal(a.t, "the redelivered messages were fenced", p.log.Has("skipped redelivered messages"), true)
	equal(a.t, "rebuilt partitions", rebuilds.Load(), 0)
	equal(a.t, "the lineages", a.lineages(), recorded)
}
