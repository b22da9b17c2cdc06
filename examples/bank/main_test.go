package main

import (
	"maps"
	"testing"

	"go.uber.org/goleak"

	"github.com/goka/goka/gokatest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestNoMoneyIsMadeOrLost(t *testing.T) {
	tt := gokatest.New(t, gokatest.WithPartitions(4))
	gokatest.Start(tt, graph())
	tt.FailNextEmit(credits)
	tt.SendAndCrash(sample...)
	if got := gokatest.Values(tt, balances); !maps.Equal(got, map[string]int64{"savings": 100, "rent": 700, "holiday": 200}) {
		t.Error(got)
	}
}

func Example() {
	main()
	// Output:
	// holiday 200
	// rent 700
	// savings 100
}
