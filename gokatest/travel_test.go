package gokatest_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
)

type parcel struct{ Town string }

var (
	parcels     = goka.NewStream("parcels", codec.JSON[parcel]())
	parcelsOut  = goka.NewStream("parcels-out", codec.JSON[parcel]())
	parcelNotes = goka.NewStream("parcel-notes", codec.String())
)

func lowerKey(key string, _ parcel) string { return strings.ToLower(key) }
func townOf(_ string, p parcel) string     { return p.Town }

// describedParcel has other bytes than the codec would write.
func describedParcel(key string) goka.Message {
	m := gokatest.Raw(parcels, []byte(key), []byte(`{ "town": "Ulm" }`))
	for _, name := range []string{"__key_schema_id", "__value_schema_id", "__TypeId__", "trace"} {
		m = m.WithHeader(name, []byte("1"))
	}
	return m
}

func headerNames[T any](t *testing.T, tt *gokatest.Tester, topic goka.Stream[T]) string {
	t.Helper()
	records := gokatest.Records(tt, topic)
	if len(records) != 1 {
		t.Fatalf("%s has %v", topic.Name(), records)
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(records[0].Headers)), func(name string) bool { return strings.HasPrefix(name, "goka") })
	return strings.Join(names, " ")
}

func TestAHeaderThatDescribesBytesGoesWhenTheyDo(t *testing.T) {
	t.Parallel()
	const all, ofKey, ofValue = "__TypeId__ __key_schema_id __value_schema_id trace", "__key_schema_id trace", "__TypeId__ __value_schema_id trace"
	type stream = *flow.Stream[parcel]
	move := func(string, parcel) parcel { return parcel{"Bern"} }
	for name, c := range map[string]struct {
		steps func(stream) stream
		want  string
	}{
		"Filter":            {func(s stream) stream { return s.Filter(func(string, parcel) bool { return true }) }, all},
		"a stage":           {func(s stream) stream { return s.ToTable("latest").Updates() }, all},
		"KeyBy the same":    {func(s stream) stream { return s.KeyBy(lowerKey) }, all},
		"KeyBy":             {func(s stream) stream { return s.KeyBy(townOf) }, ofValue},
		"KeyBy and a stage": {func(s stream) stream { return s.KeyBy(townOf).ToTable("latest").Updates() }, ofValue},
		"Map":               {func(s stream) stream { return flow.Map(s, move, parcels.Codec()) }, ofKey},
		"Map and a stage":   {func(s stream) stream { return flow.Map(s, move, parcels.Codec()).ToTable("latest").Updates() }, ofKey},
		"Aggregate": {func(s stream) stream {
			return flow.Aggregate("sum", s, func(parcel, parcel) parcel { return parcel{"Bern"} }, parcels.Codec()).Updates()
		}, ofKey},
	} {
		t.Run(name, func(t *testing.T) {
			tt, app := gokatest.New(t), flow.NewApp("post")
			c.steps(flow.From(app, parcels)).To(parcelsOut)
			gokatest.StartApp(tt, app)
			tt.Send(describedParcel("ann"))
			wantText(t, headerNames(t, tt, parcelsOut), c.want)
		})
	}
}

func TestAnotherCodecDropsTheHeadersThatDescribeTheValue(t *testing.T) {
	t.Parallel()
	tt, app := gokatest.New(t), flow.NewApp("post")
	out := goka.NewStream("versioned", codec.Versioned(1, parcels.Codec(), codec.String(), func(town string) (parcel, error) { return parcel{town}, nil }))
	flow.From(app, parcels).To(out)
	gokatest.StartApp(tt, app)
	tt.Send(describedParcel("ann"))
	wantText(t, headerNames(t, tt, out), "__key_schema_id trace")
}

func TestRekeyDropsTheHeadersThatDescribeTheKey(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	gokatest.Start(tt, goka.Define("post", goka.NewTable("post-table", codec.Int64())).Output(parcelsOut).
		Input(goka.On(parcels, func(ctx *goka.Context[int64], _ parcel) error {
			ctx.Forward(parcelsOut)
			return nil
		}).Rekey(townOf)))
	tt.Send(describedParcel("ann"))
	wantText(t, headerNames(t, tt, parcelsOut), "__TypeId__ __value_schema_id trace")
}

func TestNullKeysDoNotJoinEachOtherAfterKeyBy(t *testing.T) {
	t.Parallel()
	tt, app := gokatest.New(t), flow.NewApp("post")
	lowered := flow.From(app, parcels).KeyBy(lowerKey)
	flow.JoinStreams("pairs", lowered, lowered, flow.Within{Before: time.Hour, After: time.Hour},
		func(a, b parcel) string { return a.Town + b.Town }, codec.String()).To(parcelNotes)
	gokatest.StartApp(tt, app)
	if err := tt.Try(parcels.Message("", parcel{"Ulm"}).WithoutKey()); err == nil || !strings.Contains(err.Error(), "the key is null") {
		t.Error(err)
	}
	wantText(t, len(gokatest.Records(tt, parcelNotes)), "0")
}

func TestNullAndEmptyKeysStayDistinctThroughEveryStep(t *testing.T) {
	t.Parallel()
	null, empty := parcels.Message("", parcel{}).WithoutKey(), parcels.Message("", parcel{})
	picky := func(key string, _ parcel) string {
		if key != "" {
			panic("no such customer")
		}
		return key
	}
	for name, c := range map[string]struct {
		newKey  func(string, parcel) string
		message goka.Message
		want    string
	}{
		"a null key passed on":        {lowerKey, null, "null"},
		"a null key that is parsed":   {picky, null, "null"},
		"an empty key passed on":      {lowerKey, empty, "key "},
		"an empty key from the value": {townOf, null, "key "},
		"a key from the value":        {townOf, parcels.Message("", parcel{"Ulm"}).WithoutKey(), "key Ulm"},
	} {
		var got string
		look := func(ctx *goka.Context[int64], _ parcel) error {
			if got = "null"; ctx.HasKey() {
				got = "key " + ctx.Key()
			}
			return nil
		}
		reader := goka.Define("reader", goka.NewTable("reader-table", codec.Int64()))
		t.Run(name+" by Rekey", func(t *testing.T) {
			tt, g := gokatest.New(t), *reader
			gokatest.Start(tt, g.Input(goka.On(parcels, look).Rekey(c.newKey)))
			tt.Send(c.message)
			wantText(t, got, c.want)
		})
		t.Run(name+" by KeyBy", func(t *testing.T) {
			tt, app := gokatest.New(t), flow.NewApp("post")
			mapped := flow.Map(flow.From(app, parcels).KeyBy(c.newKey), func(_ string, p parcel) parcel { return p }, parcels.Codec())
			flow.FlatMap(mapped, func(_ string, p parcel) []parcel { return []parcel{p} }, parcels.Codec()).To(parcelsOut)
			gokatest.StartApp(tt, app)
			gokatest.Start(tt, reader.Input(goka.On(parcelsOut, look)))
			got = ""
			tt.Send(c.message)
			wantText(t, got, c.want)
		})
	}
}
