package gokatest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
)

var (
	deposits   = goka.NewStream("deposits", codec.String())
	questions  = goka.NewStream("questions", codec.String())
	accounts   = goka.NewTable("accounts-table", codec.Int64(), goka.TimeToLive(24*time.Hour))
	statements = goka.NewList("statements", codec.String())
)

// startAccounts counts each key's deposits, which are their own ids. One that starts with "note" leaves the count as it is.
func startAccounts(t *testing.T, options ...gokatest.Option) *gokatest.Tester {
	t.Helper()
	tt := gokatest.New(t, options...)
	deposit := func(ctx *goka.Context[int64], id string) error {
		if !strings.HasPrefix(id, "note") {
			ctx.SetValue(ctx.Value() + 1)
		}
		statements.Of(ctx).Append(strings.Repeat(".", 100))
		ctx.SetTimer("review", ctx.Now().Add(time.Hour))
		return nil
	}
	gokatest.Start(tt, goka.Define("accounts", accounts).Keep(statements).
		Input(goka.On(deposits, deposit).DedupBy(time.Hour, func(id string) string { return id })).
		OnTimer(func(*goka.Context[int64], goka.Timer) error { return nil }))
	return tt
}

func depositTimes(tt *gokatest.Tester, n int) {
	for i := range n {
		tt.Send(deposits.Message("ann", fmt.Sprint(i)))
	}
}

func TestAPlainRecordKeepsItsKeysSeenIDs(t *testing.T) {
	t.Parallel()
	for _, ids := range []int{3, 100} { // many are kept in a collection
		tt := startAccounts(t)
		depositTimes(tt, ids)
		tt.Send(accounts.Message("ann", 1000))
		depositTimes(tt, ids)
		if got := gokatest.Values(tt, accounts)["ann"]; got != 1000 {
			t.Errorf("%d repeats have made %d of the value 1000", ids, got)
		}
		tt.Send(accounts.Tombstone("ann"))
		tt.Crash()
		depositTimes(tt, ids)
		if got, found := gokatest.Values(tt, accounts)["ann"]; found {
			t.Errorf("%d repeats have brought a deleted key back, as %d", ids, got)
		}
	}
}

func TestJoinsAndLookupsSeeAPlainValueWithItsKeysEntriesUntilItExpires(t *testing.T) {
	t.Parallel()
	for _, mode := range []gokatest.Option{gokatest.WithAtLeastOnce(), gokatest.WithExactlyOnce()} {
		tt := startAccounts(t, mode)
		var got []string
		gokatest.Start(tt, goka.Stateless("asker").Join(accounts).Input(goka.On(questions, func(ctx *goka.Context[goka.None], _ string) error {
			value, _ := accounts.Join(ctx)
			got = append(got, fmt.Sprint(value, " and ", statements.Join(ctx, accounts).Len()))
			return nil
		})))
		gokatest.Start(tt, goka.Stateless("looker").Lookup(accounts).Input(goka.On(questions, func(ctx *goka.Context[goka.None], _ string) error {
			value, _ := accounts.Lookup(ctx, "ann")
			got = append(got, fmt.Sprint(value, " and ", statements.Lookup(ctx, accounts, "ann").Len()))
			return nil
		})))
		depositTimes(tt, 60)
		tt.Stop("accounts")
		tt.Send(accounts.Message("ann", 1000))
		tt.Send(questions.Message("ann", ""))
		tt.Advance(25 * time.Hour)
		tt.Send(questions.Message("ann", ""))
		if want := []string{"1000 and 60", "1000 and 60", "0 and 60", "0 and 60"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestASeededValueExpires(t *testing.T) {
	t.Parallel()
	tt := startAccounts(t)
	tt.Send(accounts.Message("ann", 1))
	tt.Advance(23 * time.Hour)
	tt.Send(accounts.Message("bob", 2))
	tt.Advance(2 * time.Hour)
	if got := fmt.Sprint(gokatest.Values(tt, accounts)); got != "map[bob:2]" {
		t.Error(got)
	}
}

func TestReadersOfATableGetOneMessageForEachChangeOfAValue(t *testing.T) {
	t.Parallel()
	for _, mode := range []gokatest.Option{gokatest.WithAtLeastOnce(), gokatest.WithExactlyOnce()} {
		tt := startAccounts(t, mode)
		var got []string
		reader := func(group string) *goka.Graph[goka.None] {
			return goka.Stateless(group).Input(goka.On(accounts, func(ctx *goka.Context[goka.None], n int64) error {
				got = append(got, fmt.Sprint(ctx.Key(), "=", n))
				return nil
			}).OnNull(func(ctx *goka.Context[goka.None]) error {
				got = append(got, ctx.Key()+" is deleted")
				return nil
			}))
		}
		gokatest.Start(tt, reader("reader"))
		app, copied := flow.NewApp("copier"), goka.NewStream("copied", codec.Int64())
		flow.FromTable(app, accounts).Updates().To(copied)
		gokatest.StartApp(tt, app)

		tt.Send(deposits.Message("ann", "first"))
		for i := range 30 { // enough for a spill
			tt.Advance(time.Second)
			tt.Send(deposits.Message("ann", fmt.Sprint("note", i)), deposits.Message("bob", fmt.Sprint("note", i)))
			if i == 15 {
				tt.Crash()
			}
		}
		tt.Send(accounts.Message("ann", 5))
		tt.Advance(25 * time.Hour)
		want := []string{"ann=1", "ann=5", "ann is deleted"}
		if !slices.Equal(got, want) {
			t.Errorf("a graph got %q, want %q", got, want)
		}
		if records := gokatest.Records(tt, copied); len(records) != 2 { // a stream has no deletions
			t.Errorf("an app got %d updates of two values", len(records))
		}
		got = nil
		gokatest.Start(tt, reader("late"))
		tt.Wait()
		if !slices.Equal(got, want) {
			t.Errorf("a graph that starts late got %q, want %q", got, want)
		}
	}
}
