package gokatest_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

// The two versions of a program that a rolling deploy runs side by side.
type (
	oldAccount struct{ Visits int64 }
	newAccount struct{ Visits, Credit int64 }
)

func (a oldAccount) add(int64) oldAccount          { return oldAccount{a.Visits + 1} }
func (a oldAccount) merge(b oldAccount) oldAccount { return oldAccount{a.Visits + b.Visits} }
func (a newAccount) add(credit int64) newAccount   { return newAccount{a.Visits + 1, a.Credit + credit} }
func (a newAccount) merge(b newAccount) newAccount {
	return newAccount{a.Visits + b.Visits, a.Credit + b.Credit}
}

type someAccount[A any] interface {
	add(int64) A
	merge(A) A
}

var (
	bankCredits = goka.NewStream("credits", codec.Int64())
	rawBank     = goka.NewTable("bank-table", codec.String())
	bankReport  = goka.NewStream("bank-report", codec.String())
	bankOpens   = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
)

func creditAt(second int, key string, amount int64) goka.Message {
	return bankCredits.Message(key, amount).WithTimestamp(bankOpens.Add(time.Duration(second) * time.Second))
}

func bankOf[S any](c codec.Codec[S], handle func(*goka.Context[S], int64)) *goka.Graph[S] {
	return goka.Define("bank", goka.NewTable("bank-table", c)).Input(goka.On(bankCredits, func(ctx *goka.Context[S], amount int64) error {
		handle(ctx, amount)
		return nil
	}))
}

func addCredit[A someAccount[A]](ctx *goka.Context[A], amount int64) {
	ctx.SetValue(ctx.Value().add(amount))
}

// runBank runs one version of the program for some messages.
func runBank[S any](tt *gokatest.Tester, g *goka.Graph[S], messages ...goka.Message) {
	gokatest.Start(tt, g)
	tt.Send(messages...)
	tt.Stop("bank")
}

func TestAnOldInstanceKeepsAFieldThatANewOneAdded(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		handle func(*goka.Context[oldAccount], int64)
		want   string
	}{
		"changed": {addCredit[oldAccount], `{"Visits":2,"Credit":100}`},
		"changed twice": {func(ctx *goka.Context[oldAccount], _ int64) {
			addCredit(ctx, 0)
			addCredit(ctx, 0)
		}, `{"Visits":3,"Credit":100}`},
		"replaced unseen": {func(ctx *goka.Context[oldAccount], _ int64) { ctx.SetValue(oldAccount{7}) }, `{"Visits":7}`},
		"deleted and set": {func(ctx *goka.Context[oldAccount], _ int64) {
			v := ctx.Value()
			ctx.Delete()
			ctx.SetValue(v)
		}, `{"Visits":1}`},
	} {
		t.Run(name, func(t *testing.T) {
			tt := gokatest.New(t)
			runBank(tt, bankOf(codec.JSON[newAccount](), addCredit), bankCredits.Message("ann", 100))
			runBank(tt, bankOf(codec.JSON[oldAccount](), c.handle), bankCredits.Message("ann", 0))
			wantText(t, gokatest.Values(tt, rawBank)["ann"], c.want)
		})
	}
}

func versionTwo[A any]() codec.Codec[A] {
	return codec.Versioned(2, codec.ExactJSON[A](), codec.Int64(), func(int64) (a A, _ error) { return a, nil })
}

func TestAnAddedFieldIsKeptInAVersionedValue(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t, gokatest.WithExactlyOnce())
	runBank(tt, bankOf(versionTwo[newAccount](), addCredit), bankCredits.Message("ann", 100))
	runBank(tt, bankOf(versionTwo[oldAccount](), addCredit), bankCredits.Message("ann", 0))
	wantText(t, gokatest.Values(tt, rawBank)["ann"], "\x00goka/v2 "+`{"Visits":2,"Credit":100}`)
}

func TestAFieldCanBeRemovedOnPurpose(t *testing.T) {
	t.Parallel()
	type account struct {
		Visits int64
		Credit codec.Removed `json:",omitzero"`
	}
	tt := gokatest.New(t)
	runBank(tt, bankOf(codec.JSON[newAccount](), addCredit), bankCredits.Message("ann", 100))
	runBank(tt, bankOf(codec.JSON[account](), func(ctx *goka.Context[account], _ int64) { ctx.SetValue(ctx.Value()) }), bankCredits.Message("ann", 0))
	wantText(t, gokatest.Values(tt, rawBank)["ann"], `{"Visits":1}`)
}

func TestAFieldThatCannotBeKeptStopsTheProcessorUnderAnyPolicy(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	runBank(tt, bankOf(codec.JSON[[]newAccount](), func(ctx *goka.Context[[]newAccount], amount int64) {
		ctx.SetValue([]newAccount{{1, amount}})
	}), bankCredits.Message("ann", 100))
	gokatest.Start(tt, bankOf(codec.JSON[[]oldAccount](), func(ctx *goka.Context[[]oldAccount], _ int64) {
		ctx.SetValue([]oldAccount{ctx.Value()[0].add(0)})
	}).OnError(func(goka.Failure) goka.Action { return goka.Skip() }))
	if err := tt.Try(bankCredits.Message("ann", 0)); err == nil || !strings.Contains(err.Error(), `stored field "Credit"`) {
		t.Error(err)
	}
	wantText(t, gokatest.Values(tt, rawBank)["ann"], `[{"Visits":1,"Credit":100}]`)
}

func bankWithMap[A someAccount[A]]() *goka.Graph[int64] {
	accounts := goka.NewMap[string]("accounts", codec.JSON[A]())
	return bankOf(codec.Int64(), func(ctx *goka.Context[int64], amount int64) {
		account, _ := accounts.Of(ctx).Get("savings")
		accounts.Of(ctx).Put("savings", account.add(amount))
	}).Keep(accounts)
}

func TestAnAddedFieldIsKeptInAMapsEntry(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	runBank(tt, bankWithMap[newAccount](), bankCredits.Message("ann", 100))
	runBank(tt, bankWithMap[oldAccount](), bankCredits.Message("ann", 0))
	got, _, err := goka.NewMap[string]("accounts", codec.String()).In(gokatest.View(tt, rawBank), "ann").Get("savings")
	wantText(t, fmt.Sprint(got, " ", err), `{"Visits":2,"Credit":100} <nil>`)
}

func TestAnEntryThatIsReplacedUnseenGetsNoFieldOfTheOneBefore(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	newer, older := goka.NewMap[string]("accounts", codec.JSON[newAccount]()), goka.NewMap[string]("accounts", codec.JSON[oldAccount]())
	runBank(tt, bankOf(codec.Int64(), func(ctx *goka.Context[int64], amount int64) {
		newer.Of(ctx).Put("a", newAccount{1, amount})
		newer.Of(ctx).Put("b", newAccount{1, amount})
	}).Keep(newer), bankCredits.Message("ann", 100))
	runBank(tt, bankOf(codec.Int64(), func(ctx *goka.Context[int64], _ int64) {
		for key, account := range older.Of(ctx).Range("a", "b") {
			older.Of(ctx).Put(key, account.add(0))
		}
		older.Of(ctx).Put("b", oldAccount{})
	}).Keep(older), bankCredits.Message("ann", 0))
	for key, want := range map[string]string{"a": "{2 100} <nil>", "b": "{0 0} <nil>"} {
		got, _, err := newer.In(gokatest.View(tt, rawBank), "ann").Get(key)
		wantText(t, fmt.Sprint(got, " ", err), want)
	}
}

func bankWithWindows[A someAccount[A]](t *testing.T, windows window.Windows, grace time.Duration, merges bool) *goka.Graph[window.State[A]] {
	spec := window.Aggregation[int64, A]{Windows: windows, Grace: grace, Add: A.add, OnUpdate: func(e goka.Event, r window.Result[A]) error {
		e.Emit(bankReport.Message(e.Key(), fmt.Sprint(r.Value)))
		return nil
	}}
	if merges {
		spec.Merge = A.merge
	}
	a, err := window.NewAggregator(spec)
	if err != nil {
		t.Fatal(err)
	}
	return goka.Define("bank", goka.NewTable("bank-table", window.Codec(codec.JSON[A]()))).
		Input(goka.On(bankCredits, a.OnMessage)).OnTimer(a.OnTimer).Output(bankReport)
}

func TestAnAddedFieldIsKeptInAWindow(t *testing.T) {
	t.Parallel()
	for windows, merges := range map[window.Windows]bool{
		window.Tumbling(time.Hour): false, window.EveryN(5): false,
		window.Sessions(time.Hour): true, window.Sliding(time.Hour): true, window.LastN(100): true,
	} {
		t.Run(windows.String(), func(t *testing.T) {
			tt := gokatest.New(t)
			runBank(tt, bankWithWindows[newAccount](t, windows, 0, merges), creditAt(1, "ann", 100))
			runBank(tt, bankWithWindows[oldAccount](t, windows, 0, merges), creditAt(2, "ann", 0))
			runBank(tt, bankWithWindows[newAccount](t, windows, 0, merges), creditAt(3, "ann", 1))
			wantText(t, gokatest.Values(tt, bankReport)["ann"], "{3 101}")
		})
	}
}

func TestAnOldInstanceDoesNotMergeSessionsWithAnAddedField(t *testing.T) {
	t.Parallel()
	tt, sessions := gokatest.New(t), window.Sessions(time.Minute)
	runBank(tt, bankWithWindows[newAccount](t, sessions, time.Hour, true), creditAt(0, "ann", 100), creditAt(100, "ann", 1))
	gokatest.Start(tt, bankWithWindows[oldAccount](t, sessions, time.Hour, true))
	if err := tt.Try(creditAt(50, "ann", 0)); err == nil || !strings.Contains(err.Error(), "codec.Removed") {
		t.Error(err)
	}
}

// bankApp stores an account in an aggregate, in a join's buffer and as the right row of a join by foreign key.
func bankApp[A someAccount[A]]() *flow.App {
	app := flow.NewApp("bank").AllowChange("sums", "asked", "cards") // as the two types have different names
	sums := flow.Aggregate("sums", flow.From(app, bankCredits), A.add, codec.JSON[A]())
	show := func(what string, a A) string { return fmt.Sprint(what, a) }
	flow.JoinStreams("asked", flow.From(app, goka.NewStream("questions", codec.String())), sums.Updates(),
		flow.Within{Before: time.Hour, Grace: time.Hour}, show, codec.String()).To(bankReport)
	flow.JoinForeign("cards", flow.FromTable(app, goka.NewTable("cards", codec.String())), sums,
		func(_, owner string) string { return owner }, show, codec.String()).Updates().To(bankReport)
	return app
}

func TestAnAddedFieldIsKeptInAnAppsStages(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	questions, cards := goka.NewStream("questions", codec.String()), goka.NewTable("cards", codec.String())
	run := func(app *flow.App, messages ...goka.Message) {
		gokatest.StartApp(tt, app)
		tt.Send(messages...)
		tt.Stop("bank")
	}
	at := bankOpens.Add(time.Minute)
	run(bankApp[newAccount](), creditAt(1, "ann", 100), creditAt(1, "bob", 100))
	run(bankApp[oldAccount](), creditAt(2, "bob", 0), questions.Message("ann", "old").WithTimestamp(at), cards.Message("first", "ann").WithTimestamp(at))
	run(bankApp[newAccount](), questions.Message("ann", "new").WithTimestamp(at), cards.Message("second", "ann").WithTimestamp(at))
	wantText(t, gokatest.Values(tt, bankReport), "map[ann:new{1 100} first:ann{1} second:ann{1 100}]")
	wantText(t, gokatest.Values(tt, goka.NewTable("bank.sums.table", codec.JSON[newAccount]()))["bob"], "{2 100}")
}

func TestARowThatIsReplacedGetsNoFieldOfTheOneBefore(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	newRows, newApp, oldApp := goka.NewTable("rows", codec.JSON[newAccount]()), flow.NewApp("bank"), flow.NewApp("bank").AllowChange("changes")
	flow.Changes("changes", flow.FromTable(newApp, newRows))
	flow.Changes("changes", flow.FromTable(oldApp, goka.NewTable("rows", codec.JSON[oldAccount]())))
	gokatest.StartApp(tt, newApp)
	tt.Send(newRows.Message("ann", newAccount{1, 100}))
	tt.Stop("bank")
	gokatest.StartApp(tt, oldApp)
	tt.Send(newRows.Message("ann", newAccount{2, 0}))
	wantText(t, gokatest.Values(tt, goka.NewTable("bank.changes.table", codec.JSON[newAccount]()))["ann"], "{2 0}")
}

func TestTheOldCodecCanBeDroppedAfterAVisit(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	runBank(tt, bankOf(codec.Int64(), (*goka.Context[int64]).SetValue), bankCredits.Message("ann", 5))
	both := codec.Versioned(2, codec.JSON[oldAccount](), codec.Int64(), func(n int64) (oldAccount, error) { return oldAccount{n}, nil })
	alone := codec.Versioned[oldAccount, any](2, codec.JSON[oldAccount](), nil, nil)
	if _, err := alone.Decode([]byte("5")); err == nil || !strings.Contains(err.Error(), "has no older codec") {
		t.Error("a value that was missed gives", err)
	}

	gokatest.Start(tt, bankOf(both, addCredit))
	_, err := gokatest.Visit(tt, goka.NewTable("bank-table", both), func(ctx *goka.Context[oldAccount]) error {
		ctx.SetValue(ctx.Value())
		return nil
	})
	tt.Stop("bank")
	gokatest.Start(tt, bankOf(alone, addCredit))
	if err = errors.Join(err, tt.Try(bankCredits.Message("ann", 0))); err != nil {
		t.Fatal(err)
	}
	wantText(t, gokatest.Values(tt, rawBank)["ann"], "\x00goka/v2 "+`{"Visits":6}`)
}
