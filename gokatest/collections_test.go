package gokatest_test

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/graph"
)

type scene = func(*goka.Context[int64]) error

var (
	cues     = goka.NewStream("cues", codec.String())
	shop     = goka.NewTable("shop-table", codec.Int64())
	stock    = goka.NewMap[int64]("stock", codec.String())
	labels   = goka.NewMap[string]("labels", codec.Bytes())
	visits   = goka.NewMap[time.Time]("visits", codec.String(), goka.EntryTimeToLive(time.Hour))
	receipts = goka.NewList("receipts", codec.String())
)

// A theatre runs scenes as the handler of a key's message.
type theatre struct {
	*gokatest.Tester
	t      *testing.T
	scenes []scene
}

func newTheatre(t *testing.T, refine func(*goka.Graph[int64]), options ...gokatest.Option) *theatre {
	s := &theatre{Tester: gokatest.New(t, options...), t: t}
	g := goka.Define("shop", shop).Keep(stock, labels, visits, receipts).Input(goka.On(cues, func(ctx *goka.Context[int64], cue string) error {
		i, _ := strconv.Atoi(cue)
		return s.scenes[i](ctx)
	}))
	if refine != nil {
		refine(g)
	}
	gokatest.Start(s.Tester, g)
	return s
}

func (s *theatre) cue(key string, play func(*goka.Context[int64])) goka.Message {
	return s.failingCue(key, func(ctx *goka.Context[int64]) error {
		play(ctx)
		return nil
	})
}

func (s *theatre) failingCue(key string, play scene) goka.Message {
	s.scenes = append(s.scenes, play)
	return cues.Message(key, strconv.Itoa(len(s.scenes)-1))
}

func (s *theatre) fill(key string, from, to int64) {
	s.Send(s.cue(key, func(ctx *goka.Context[int64]) {
		for i := from; i < to; i++ {
			stock.Of(ctx).Put(i, fmt.Sprint("item ", i))
		}
	}))
}

func keysOf[K, V any](entries iter.Seq2[K, V]) (keys []K) {
	for key := range entries {
		keys = append(keys, key)
	}
	return keys
}

func storedKeys[K goka.EntryKey, V any](t *testing.T, items iter.Seq2[graph.Entry[K, V], error]) (keys []K) {
	t.Helper()
	for item, err := range items {
		if err != nil {
			t.Fatal(err)
		}
		keys = append(keys, item.Key)
	}
	return keys
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %.300v\nwant %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func TestAMapAgreesWithGosThroughCrashes(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		var options []gokatest.Option
		if seed%2 == 0 {
			options = append(options, gokatest.WithExactlyOnce())
		}
		s, model := newTheatre(t, nil, options...), map[int64]bool{}
		view := gokatest.View(s.Tester, shop)
		for range 150 {
			from := random.Int64N(400) - 200
			to, kind, before := from+random.Int64N(90), random.IntN(10), maps.Clone(model)
			for i := from; i < to; i++ {
				if kind < 5 {
					model[i] = true
				} else if kind < 7 || i%2 == 0 {
					delete(model, i)
				}
			}
			want := slices.Sorted(maps.Keys(model))
			m := s.cue("k", func(ctx *goka.Context[int64]) {
				mine := stock.Of(ctx)
				same(t, "the length before", int(mine.Len()), len(before))
				for i := from; i < to; i++ {
					if kind < 5 {
						mine.Put(i, "an item")
					} else if kind >= 7 && i%2 == 0 {
						mine.Delete(i)
					}
				}
				if kind == 5 || kind == 6 {
					mine.DeleteRange(from, to)
				}
				same(t, "the handler's keys", keysOf(mine.All()), want)
			})
			[]func(...goka.Message){s.Send, s.Send, s.SendAndCrash}[random.IntN(3)](m)
			low, high := random.Int64N(400)-200, random.Int64N(400)-100
			within := slices.Collect(func(yield func(int64) bool) {
				for _, key := range slices.Backward(want) {
					_ = key < low || key >= high || yield(key)
				}
			})
			same(t, "a view's range", storedKeys(t, stock.In(view, "k").RangeBackward(low, high)), within)
		}
	}
}

func TestALoopMayDeleteAsItGoes(t *testing.T) {
	s := newTheatre(t, nil)
	s.fill("k", 0, 1000)
	var left []int64
	s.SendAndCrash(s.cue("k", func(ctx *goka.Context[int64]) {
		left = nil
		seen := int64(0)
		for key := range stock.Of(ctx).All() {
			same(t, "the next key", key, seen)
			seen++
			if key%3 == 0 {
				stock.Of(ctx).Delete(key)
			} else {
				left = append(left, key)
			}
		}
		same(t, "keys seen", seen, 1000)
	}))
	same(t, "the keys after a rebuild", storedKeys(t, stock.In(gokatest.View(s.Tester, shop), "k").All()), left)
}

func TestKeysAndCollectionsDoNotMeet(t *testing.T) {
	s := newTheatre(t, nil, gokatest.WithPartitions(1))
	large := bytes.Repeat([]byte{0xff}, 2000)
	s.Send(s.cue("a", func(ctx *goka.Context[int64]) { labels.Of(ctx).Put("bc", large); labels.Of(ctx).Put("", nil) }),
		s.cue("ab", func(ctx *goka.Context[int64]) { labels.Of(ctx).Put("c", large) }),
		s.cue("a", func(ctx *goka.Context[int64]) {
			got, _ := labels.Of(ctx).Get("bc")
			clear(got) // which must store nothing
			ctx.Delete()
		}))
	view := gokatest.View(s.Tester, shop)
	same(t, "a's", storedKeys(t, labels.In(view, "a").All()), []string{"", "bc"})
	same(t, "ab's", storedKeys(t, labels.In(view, "ab").From("b")), []string{"c"})
	same(t, "a's other map", storedKeys(t, stock.In(view, "a").All()), nil)
	got, found, err := labels.In(view, "a").Get("bc")
	same(t, "an entry", []any{got, found, err}, []any{large, true, nil})
	same(t, "the table's values", gokatest.Values(s.Tester, shop), map[string]int64{})
}

func TestAListKeepsItsIndexesWhenItIsTrimmed(t *testing.T) {
	s := newTheatre(t, nil)
	for i := range int64(300) {
		s.Send(s.cue("k", func(ctx *goka.Context[int64]) {
			same(t, "the index", receipts.Of(ctx).Append(strings.Repeat("r", 50)), i)
			receipts.Of(ctx).KeepLast(100)
		}))
	}
	s.Send(s.cue("k", func(ctx *goka.Context[int64]) {
		mine := receipts.Of(ctx)
		same(t, "the length", mine.Len(), 100)
		mine.DeleteBefore(297)
		for range mine.All() {
			mine.Append("again")
		}
		same(t, "the indexes", keysOf(mine.Backward()), []int64{302, 301, 300, 299, 298, 297})
		mine.Clear()
		same(t, "the index after a clear", mine.Append("first"), 0)
	}))
}

func TestAFailedHandlerChangesNoEntry(t *testing.T) {
	attempts := 0
	s := newTheatre(t, func(g *goka.Graph[int64]) {
		g.OnError(func(goka.Failure) goka.Action { return goka.Skip() }).Use(func(_ goka.Event, next func() error) error {
			if err := next(); err == nil || attempts > 1 {
				return err
			}
			return next()
		})
	})
	s.fill("k", 0, 200)
	s.Send(s.failingCue("k", func(ctx *goka.Context[int64]) error {
		attempts++
		same(t, "the length at each attempt", stock.Of(ctx).Len(), 200)
		stock.Of(ctx).Clear()
		stock.Of(ctx).Put(-1, "new")
		return errors.New("no")
	}))
	s.fill("k", 200, 201)
	same(t, "attempts, and entries", []int{attempts, len(storedKeys(t, stock.In(gokatest.View(s.Tester, shop), "k").From(0)))}, []int{2, 201})
}

func TestEntriesExpireAtTheirOwnTimes(t *testing.T) {
	s := newTheatre(t, nil)
	first := time.Date(1066, 10, 14, 9, 0, 0, 1, time.UTC)
	put := func(from, to int) {
		s.Send(s.cue("k", func(ctx *goka.Context[int64]) {
			for i := from; i < to; i++ {
				visits.Of(ctx).Put(first.Add(time.Duration(i)), "here")
			}
		}))
	}
	put(0, 500)
	s.Advance(40 * time.Minute)
	put(499, 501)
	s.Crash()
	s.Advance(20 * time.Minute)
	mine := visits.In(gokatest.View(s.Tester, shop), "k")
	same(t, "those that were written later", storedKeys(t, mine.All()), []time.Time{first.Add(499), first.Add(500)})
	s.Advance(40 * time.Minute)
	length, err := mine.Len()
	same(t, "the length in the end", []any{length, err}, []any{int64(0), nil})
}

func TestOtherGraphsReadEntriesAndGetOnlyValuesAsInput(t *testing.T) {
	s := newTheatre(t, nil)
	asks := goka.NewStream("asks", codec.String())
	var answers [][]int64
	inputs := map[string]int64{}
	gokatest.Start(s.Tester, goka.Stateless("joins").Join(shop).Input(goka.On(asks, func(ctx *goka.Context[goka.None], _ string) error {
		answers = append(answers, keysOf(stock.Join(ctx, shop).From(298)))
		return nil
	})))
	gokatest.Start(s.Tester, goka.Stateless("looks").Lookup(shop).Input(goka.On(asks, func(ctx *goka.Context[goka.None], other string) error {
		answers = append(answers, keysOf(stock.Lookup(ctx, shop, other).Range(0, 2)))
		return nil
	})))
	gokatest.Start(s.Tester, goka.Stateless("follows").Input(goka.On(shop, func(ctx *goka.Context[goka.None], value int64) error {
		inputs[ctx.Key()] = value
		same(t, "a header is small", len(ctx.Headers()[0].Value) < 100, true)
		return nil
	})))
	s.Send(s.cue("ann", func(ctx *goka.Context[int64]) { ctx.SetValue(7) }))
	s.fill("ann", 0, 300)
	s.Send(asks.Message("ann", "bob"))
	s.Send(asks.Message("bob", "ann"))
	same(t, "answers", answers, [][]int64{{298, 299}, nil, nil, {0, 1}})
	same(t, "inputs", inputs, map[string]int64{"ann": 7})
}

func TestAMessageWaitsForRoomAndFailsOnlyIfItAloneIsTooLarge(t *testing.T) {
	s := newTheatre(t, nil)
	put := func(key string, size int) goka.Message {
		return s.cue("k", func(ctx *goka.Context[int64]) { labels.Of(ctx).Put(key, make([]byte, size)) })
	}
	s.Send(put("a", 400_000), put("b", 900_000), put("c", 900_000))
	same(t, "the keys", storedKeys(t, labels.In(gokatest.View(s.Tester, shop), "k").All()), []string{"a", "b", "c"})
	err := s.Try(put("d", 2<<20))
	same(t, fmt.Sprint(err), err != nil && strings.Contains(err.Error(), "max.message.bytes"), true)
}

func TestMistakesWithCollectionsAreNamed(t *testing.T) {
	for want, play := range map[string]func(*goka.Context[int64]){
		"collection other is not kept": func(ctx *goka.Context[int64]) { goka.NewList("other", codec.String()).Of(ctx).Append("x") },
		"not made by NewMap":           func(ctx *goka.Context[int64]) { goka.List[string]{}.Of(ctx).Append("x") },
		"is not joined":                func(ctx *goka.Context[int64]) { stock.Join(ctx, shop).Len() },
		`entry "1" of collection stock`: func(ctx *goka.Context[int64]) {
			stock.Of(ctx).Put(1, "no number")
			goka.NewMap[int64]("stock", codec.Int64()).Of(ctx).Get(1)
		},
	} {
		s := newTheatre(t, nil)
		err := s.Try(s.cue("k", play))
		same(t, fmt.Sprint(err, " mentions ", want), err != nil && strings.Contains(err.Error(), want), true)
	}
	input := goka.On(cues, func(*goka.Context[int64], string) error { return nil })
	for want, kept := range map[string][]graph.Collection{
		"kept twice":          {stock, stock},
		"is nil":              {nil},
		"collection's name":   {goka.NewList("goka.seen", codec.String())},
		"has no codec":        {goka.NewList[string]("l", nil)},
		"under a millisecond": {goka.NewList("l", codec.String(), goka.EntryTimeToLive(0))},
	} {
		_, err := goka.NewProcessor([]string{"unused"}, goka.Define("shop", shop).Keep(kept...).Input(input))
		same(t, fmt.Sprint(err, " mentions ", want), err != nil && strings.Contains(err.Error(), want), true)
	}
}

func TestManyIDsOfOneKeyAreRememberedForTheirWindow(t *testing.T) {
	tt := gokatest.New(t)
	gokatest.Start(tt, goka.Define("shop", shop).Input(goka.On(cues, func(ctx *goka.Context[int64], _ string) error {
		ctx.SetValue(ctx.Value() + 1)
		return nil
	}).DedupBy(time.Hour, func(id string) string { return id })))
	var all []goka.Message
	for i := range 3000 {
		all = append(all, cues.Message("k", strconv.Itoa(i)))
	}
	tt.Send(all[:2000]...)
	tt.Crash()
	tt.Advance(30 * time.Minute)
	tt.Send(all...)
	same(t, "the count", gokatest.Values(tt, shop)["k"], 3000)
	tt.Advance(31 * time.Minute)
	tt.Send(all...)
	same(t, "the count once the first ids have expired", gokatest.Values(tt, shop)["k"], 5000)
}
