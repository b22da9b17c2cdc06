package main

import (
	"maps"
	"testing"

	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/kafkatest"
)

func TestMain(m *testing.M) { kafkatest.Main(m, main) }

func TestNoMoneyIsMadeOrLost(t *testing.T) {
	tt := gokatest.New(t, gokatest.WithPartitions(4))
	gokatest.Start(tt, graph())
	tt.FailNextEmit(credits)
	tt.SendAndCrash(sample...)
	if got := gokatest.Values(tt, balances); !maps.Equal(got, map[string]int64{"savings": 100, "rent": 700, "holiday": 200}) {
		t.Error(got)
	}
}

func TestTheProgram(t *testing.T) { kafkatest.Prints(t, "holiday 200\nrent 700\nsavings 100\n") }
