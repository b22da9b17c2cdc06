package gokatest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/gokatest"
)

var (
	amounts        = goka.NewStream("amounts", codec.Int64())
	refusedAmounts = goka.NewStream("set-aside", codec.Bytes())
)

// A database takes whole batches. It refuses negative amounts, and panics at 13.
type database struct {
	batches [][]int64
	ids     map[string]bool
	down    int // for so many more writes
}

func (db *database) write(_ context.Context, batch []goka.Received[int64]) error {
	if db.down > 0 {
		db.down--
		return errors.New("down")
	}
	var values []int64
	for _, m := range batch {
		if m.Value == 13 {
			panic("unlucky")
		} else if m.Value < 0 {
			return errors.New("negative")
		}
		values = append(values, m.Value)
	}
	for _, m := range batch {
		db.ids[m.ID] = true
	}
	db.batches = append(db.batches, values)
	return nil
}

func newSink(t *testing.T, size int, policy func(goka.Failure) goka.Action) (*gokatest.Tester, *database) {
	tt, db := gokatest.New(t), &database{ids: map[string]bool{}}
	gokatest.Start(tt, goka.Stateless("sink").Input(goka.OnBatch(amounts, size, time.Minute, db.write)).Output(refusedAmounts).OnError(policy))
	return tt, db
}

func deadLetter(goka.Failure) goka.Action { return goka.DeadLetter(refusedAmounts) }

func amountsOf(values ...int64) (messages []goka.Message) {
	for _, v := range values {
		messages = append(messages, amounts.Message("k", v))
	}
	return messages
}

func wantText(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestABatchIsWrittenWhenItIsFullOrDueOrStopped(t *testing.T) {
	tt, db := newSink(t, 3, deadLetter)
	tt.Send(amountsOf(1, 2, 3, 4)...)
	tt.Advance(59 * time.Second)
	tt.Send(amountsOf(5)...)
	wantText(t, db.batches, "[[1 2 3]]")
	tt.Advance(time.Second)
	wantText(t, db.batches, "[[1 2 3] [4 5]]")
	tt.Send(amountsOf(6)...)
	tt.Stop("sink")
	wantText(t, db.batches, "[[1 2 3] [4 5] [6]]")
}

func TestABatchThatIsWrittenAgainHasTheSameIDs(t *testing.T) {
	tt, db := newSink(t, 2, deadLetter)
	tt.SendAndCrash(amountsOf(1, 2)...)
	wantText(t, db.batches, "[[1 2] [1 2]]")
	wantText(t, len(db.ids), "2")
}

func TestOnlyTheBadMessagesOfABatchAreSetAside(t *testing.T) {
	for first := range 8 {
		for second := range 8 {
			tt, db := newSink(t, 8, deadLetter)
			messages, good := amountsOf(0, 1, 2, 3, 4, 5, 6, 7), []int64{0, 1, 2, 3, 4, 5, 6, 7}
			messages[first] = amounts.Message("bad", []int64{-1, 13}[second%2])
			messages[second] = gokatest.Raw(amounts, []byte("bad"), [][]byte{[]byte("no number"), nil}[first%2])
			good = slices.DeleteFunc(good, func(v int64) bool { return v == int64(first) || v == int64(second) })
			tt.Send(messages...)
			tt.Advance(time.Minute)
			wantText(t, slices.Concat(db.batches...), fmt.Sprint(good))
			wantText(t, len(gokatest.Records(tt, refusedAmounts)), fmt.Sprint(8-len(good)))

			tt.Send(amountsOf(1, 1, 1, 1, 1, 1, 1, 1)...)
			wantText(t, len(db.batches[len(db.batches)-1]), "8")
		}
	}
}

func TestThePolicyIsAskedAboutOneMessageOfABatchThatKeepsFailing(t *testing.T) {
	var asked []string
	tt, db := newSink(t, 4, func(f goka.Failure) goka.Action {
		asked = append(asked, fmt.Sprintf("%d#%d", f.Offset, f.Attempt))
		return goka.Retry(time.Second)
	})
	db.down = 5
	tt.Send(amountsOf(1, 2, 3, 4)...)
	tt.Advance(time.Minute)
	wantText(t, asked, "[0#1 0#2 0#3]")
	wantText(t, db.batches, "[[1] [2 3] [4]]")
}

func TestABatchOfATableHasItsDeletionsAndNothingOfTheChangelogsOwn(t *testing.T) {
	tt, table := gokatest.New(t), goka.NewTable("latest", codec.Int64())
	notes := goka.NewMap[int64]("notes", codec.Int64())
	gokatest.Start(tt, goka.Define("writer", table).Keep(notes).Input(goka.On(amounts, func(ctx *goka.Context[int64], n int64) error {
		ctx.SetValue(n)
		if n == 0 {
			ctx.Delete()
		}
		for i := range 100 * n {
			notes.Of(ctx).Put(i, n)
		}
		return nil
	})))
	var rows []string
	gokatest.Start(tt, goka.Stateless("sink").Input(goka.OnBatch(table, 100, 0, func(_ context.Context, batch []goka.Received[int64]) error {
		for _, m := range batch {
			rows = append(rows, fmt.Sprint(m.Key, " ", m.Value, " ", m.Deleted))
		}
		return nil
	})))
	tt.Send(amountsOf(7, 0)...)
	wantText(t, slices.Compact(rows), "[k 7 false k 0 true]")
}

func TestBatchesComeFromTopicsThatMatchAPattern(t *testing.T) {
	tt, db := gokatest.New(t, gokatest.WithPartitions(2)), &database{ids: map[string]bool{}}
	tenant := func(name string) goka.Stream[int64] { return goka.NewStream("tenant-"+name, codec.Int64()) }
	tt.Send(tenant("ann").Message("k", 1))
	sink := goka.Stateless("sink").Input(goka.OnBatch(goka.NewStreamPattern("tenant-.*", codec.Int64()), 2, time.Minute, db.write).StartAt(goka.Latest))
	gokatest.Start(tt, sink)
	tt.Send(tenant("ann").Message("k", 2), tenant("bob").Message("k", 3), amounts.Message("k", 4), tenant("bob").Message("k", 5))
	tt.Stop("sink")
	tt.Send(tenant("cat").Message("k", 6))
	gokatest.Start(tt, sink)
	tt.Advance(time.Minute)
	wantText(t, db.batches, "[[3 5] [2] [6]]")
}

func TestWhatDoesNotGoWithBatchesIsRefused(t *testing.T) {
	in := goka.OnBatch(amounts, 10, 0, new(database).write)
	for want, g := range map[string]*goka.Graph[goka.None]{
		"without a table": goka.Define("g", goka.NewTable("table", codec.JSON[goka.None]())).Input(in),
		"OnNull":          goka.Stateless("g").Input(in.OnNull(func(*goka.Context[goka.None]) error { return nil })),
		"middleware":      goka.Stateless("g").Input(in).Use(func(_ goka.Event, next func() error) error { return next() }),
		"batches of 0":    goka.Stateless("g").Input(goka.OnBatch(amounts, 0, 0, new(database).write)),
		"has no handler":  goka.Stateless("g").Input(goka.OnBatch(amounts, 1, 0, nil)),
	} {
		if _, err := goka.NewProcessor([]string{"unused"}, g); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
