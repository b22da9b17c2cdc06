package flow_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
)

// framed returns a key as a schema registry's serializer writes it.
func framed(schemaID uint32, key string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, schemaID)) + key
}

// framedCodec only reads, as a source's codec may.
type framedCodec struct{ codec.Codec[string] }

func (framedCodec) Decode(data []byte) (string, error) {
	if len(data) < 5 || data[0] != 0 {
		return "", errors.New("no schema id")
	}
	return string(data[5:]), nil
}

var unframed = flow.DecodeKeys(framedCodec{}, func(key string) string { return key })

// Each key is written under two schema ids, and so to two partitions.
func TestAJoinOfTablesWithDecodedKeysEqualsABatch(t *testing.T) {
	forSeeds(t, 12, func(t *testing.T, r trial) {
		app := flow.NewApp("app")
		joined := flow.OuterJoinTables("joined", flow.FromTable(app, regions, unframed), flow.FromTable(app, rows, unframed), pair, codec.String())
		sides, messages := [2]model[string]{newModel(regions), newModel(rows)}, []goka.Message(nil)
		for _, e := range r.events(100, time.Hour) {
			i := r.IntN(2)
			side, key := sides[i], framed(uint32(10*i+1+r.IntN(2)), e.key)
			m := side.topic.Message(key, e.value)
			if side.rows[e.key] = e.value; r.IntN(3) == 0 {
				m = side.topic.Tombstone(key)
				delete(side.rows, e.key)
			}
			messages = append(messages, m.WithTimestamp(e.at))
		}
		r.play(app, messages)
		want := map[string]string{}
		for _, side := range sides {
			for key := range side.rows {
				want[key] = pair(sides[0].row(key), sides[1].row(key))
			}
		}
		equal(t, "the rows", viewed(t, r.Tester, joined.Topic()), want)
	})
}

func TestAForeignKeyMeetsADecodedKeyHoweverItsJSONIsWritten(t *testing.T) {
	t.Parallel()
	type customerKey struct{ ID int }
	app, tt := flow.NewApp("app"), gokatest.New(t)
	customers := flow.FromTable(app, regions, flow.DecodeKeys(codec.JSON[customerKey](), func(k customerKey) string { return strconv.Itoa(k.ID) }))
	flow.MapTable(flow.JoinForeign("sales", flow.FromTable(app, orders), customers, customerOf, toSale, codec.JSON[sale]()), regionOf, codec.String()).To(rows)
	gokatest.StartApp(tt, app)
	tt.Send(regions.Message(`{"id":7}`, "north"), orders.Message("o", order{Customer: "7"}))
	tt.Advance(time.Second)
	tt.Send(regions.Tombstone(`{ "id": 7 }`))
	equal(t, "the changes", history(tt, rows), []string{"o=north", "o"})

	err := tt.Try(regions.Message("seven", "south"))
	failsWith(t, err, `its key "seven"`, "invalid character")
	equal(t, "it is undecodable", errors.Is(err, goka.ErrUndecodable), true)
	_, err = goka.NewView([]string{"unused"}, customers.Topic())
	failsWith(t, err, "regions with keys of customerKey as json", "give it one with Store")
}

func TestANullKeyIsNotDecoded(t *testing.T) {
	t.Parallel()
	app, tt := flow.NewApp("app"), gokatest.New(t, gokatest.WithPartitions(1))
	flow.From(app, clicks, unframed).To(results)
	flow.Count("counts", flow.From(app, views))
	gokatest.StartApp(tt, app)
	tt.Send(clicks.Message(framed(1, "k"), "keyed"), gokatest.Raw(clicks, nil, []byte("keyless")))
	equal(t, "the events", history(tt, results), []string{"k=keyed", "=keyless"})
}

func TestKeysThatCannotBeMadeAreRefused(t *testing.T) {
	t.Parallel()
	app := flow.NewApp("app")
	flow.From(app, clicks, flow.DecodeKeys(codec.String(), nil))
	flow.FromTable(app, rows).KeyBy("keyed", nil)
	flow.FromChanges(app, views, flow.ChangeFormat[string, string]{})
	_, err := flow.NewProcessor([]string{"unused"}, app)
	failsWith(t, err, "source clicks: DecodeKeys was given nil", "a step after rows was given nil", "a step after views has no codec", "a step after views was given nil")
}

// Rows share their new keys, swap them, and are deleted by tombstones that do not have them.
func TestATableUnderKeysFromItsRowsEqualsABatch(t *testing.T) {
	forSeeds(t, 16, func(t *testing.T, r trial) {
		app, all, changedAt := flow.NewApp("app"), newModel(orders), map[string]time.Time{}
		keyed := flow.FromTable(app, orders).KeyBy("by-customer", customerOf)
		stored := keyed.Store("stored")
		var messages []goka.Message
		for i, e := range r.events(150, time.Hour) {
			messages, changedAt[e.key] = append(messages, all.change(r, e.key, order{r.pick("c", 8), int64(i)}).WithTimestamp(e.at)), e.at
		}
		r.play(app, messages)
		want, latest := map[string]order{}, map[string]time.Time{}
		for key, o := range all.rows {
			if changedAt[key].After(latest[o.Customer]) {
				want[o.Customer], latest[o.Customer] = o, changedAt[key]
			}
		}
		equal(t, "the rows", viewed(t, r.Tester, keyed.Topic()), want)
		equal(t, "those of the next stage", viewed(t, r.Tester, stored.Topic()), want)
		equal(t, "the keys that are kept", len(slices.DeleteFunc(keptKeys(r.Tester, "by-customer"), isBookkeeping)), len(want))
	})
}

func isBookkeeping(key string) bool { return strings.HasPrefix(key, "goka-") }

func TestARowThatIsHiddenUnderItsNewKeyChangesNothingUntilItIsTheLast(t *testing.T) {
	t.Parallel()
	app, tt := flow.NewApp("app"), gokatest.New(t, gokatest.WithPartitions(1))
	flow.FromTable(app, regions).KeyBy("keyed", firstLetter).To(rows)
	gokatest.StartApp(tt, app)
	for _, m := range []goka.Message{
		regions.Message("1", "a1"), regions.Message("2", "a2"), regions.Message("3", "a3"),
		regions.Tombstone("1"), regions.Message("3", "b3"), regions.Tombstone("2"),
	} {
		tt.Send(m)
	}
	equal(t, "the changes", history(tt, rows), []string{"a=a1", "a=a2", "a=a3", "a=a2", "b=b3", "a"})
}

func TestFramedKeysThatNeverMeetAreNamedInTheLog(t *testing.T) {
	s := newSite(t)
	app, messages := flow.NewApp(s.name), []goka.Message(nil)
	source := func(key, value string, options ...flow.SourceOption) *flow.Table[string] {
		topic := s.table(fmt.Sprint("source", len(messages)), 2)
		messages = append(messages, topic.Message(key, value))
		return flow.FromTable(app, topic, options...)
	}
	first, plain := source(framed(21, "ann"), "v"), source("7", "7")
	flow.JoinTables("schemas", first, source(framed(22, "ann"), "v"), innerPair, codec.String())
	flow.JoinForeign("foreign", plain, source(`{"id":7}`, "v"), byValue, innerPair, codec.String())
	flow.JoinTables("equal", first, source(framed(21, "bob"), "v"), innerPair, codec.String())
	flow.JoinTables("decoded", plain, source(framed(22, "7"), "v", unframed), innerPair, codec.String())
	flow.JoinTables("numbers", plain, source(framed(0, "\x00\x00\x07"), "v"), innerPair, codec.String())
	s.send(messages...)
	log := s.start(app).caughtUp().log
	for _, text := range []string{"stage=schemas", `\"ann\" with schema id 21`, `\"ann\" with schema id 22`, "stage=foreign", `{\"id\":7} in JSON`} {
		equal(t, "whether the log has "+text, log.Has(text), true)
	}
	equal(t, "the warnings", strings.Count(log.String(), "never meet"), 2)
}

func TestAStageThatHasStoredRowsIsRefusedOtherKeys(t *testing.T) {
	s := newSite(t)
	source := s.table("source", 1)
	version := func(options ...flow.SourceOption) *flow.App {
		app := flow.NewApp(s.name)
		flow.FromTable(app, source, options...).Store("stored")
		return app
	}
	s.send(source.Message(framed(1, "k"), "v"))
	s.start(version()).caughtUp().stop()
	s.start(version(unframed)).isRefused("stage stored", "with keys of string as framed")
}

func TestWhatKeysAndChangeEventsStoreStaysAsItIs(t *testing.T) {
	app := flow.NewApp("a")
	flow.FromTable(app, regions, unframed).KeyBy("k", byValue)
	flow.FromChanges(app, clicks, flow.ChangeFormat[string, string]{
		Row: func(event string) (*string, error) { return &event, nil }, Key: framedCodec{}.Decode, Codec: codec.String(),
	}).Store("s")
	isAsRecorded(t, app, "testdata/keys.txt", regions.Message(framed(1, "k"), "v").WithTimestamp(epoch), clicks.Message(framed(1, "k"), "v"))
}
