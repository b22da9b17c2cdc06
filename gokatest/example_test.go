package gokatest_test

import (
	"fmt"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/kafkatest"
)

func ExampleNew() {
	var t kafkatest.ExampleT // stands in for a test's *testing.T
	clicks, counts := goka.NewStream("clicks", codec.String()), goka.NewTable("counter-table", codec.Int64())
	g := goka.Define("counter", counts).Input(goka.On(clicks, func(ctx *goka.Context[int64], _ string) error {
		ctx.SetValue(ctx.Value() + 1)
		return nil
	}))

	tt := gokatest.New(t, gokatest.WithPartitions(3))
	gokatest.Start(tt, g)
	tt.Send(counts.Message("home", 41))              // seeds the table
	tt.SendAndCrash(clicks.Message("home", "click")) // is delivered twice
	fmt.Println(gokatest.Values(tt, counts))
	// Output: map[home:42]
}
