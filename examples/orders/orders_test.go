package main

import (
	"testing"
	"time"

	"github.com/goka/goka/gokatest"
)

func TestAPaidOrderShipsAndAnUnpaidOneIsCancelled(t *testing.T) {
	tt := gokatest.New(t, gokatest.WithPartitions(3))
	gokatest.Start(tt, graph())

	tt.Send(addresses.Message("a", "Dock 4"), payments.Message("a", Amount{200})) // before its order
	tt.SendAndCrash(placed.Message("a", Amount{500}), placed.Message("b", Amount{900}), payments.Message("a", Amount{300}))
	tt.Advance(timeToPay)

	got := gokatest.Values(tt, orders)
	if got["a"] != (Order{"shipped", 500, 500}) || got["b"] != (Order{"cancelled", 900, 0}) {
		t.Error(got)
	}
	if to := gokatest.Values(tt, shipments)["a"]; to != "Dock 4" {
		t.Error("it was shipped to", to)
	}
}

func TestAPaidOrderWaitsForItsAddress(t *testing.T) {
	tt := gokatest.New(t)
	gokatest.Start(tt, graph())
	tt.Send(placed.Message("a", Amount{100}), payments.Message("a", Amount{100}))
	tt.Advance(2 * timeToPay)
	before := gokatest.Values(tt, orders)["a"].Status
	tt.Send(addresses.Message("a", "Dock 4"))
	tt.Advance(time.Minute)
	if before != "paid" || gokatest.Values(tt, orders)["a"].Status != "shipped" || len(gokatest.Records(tt, shipments)) != 1 {
		t.Error(before, gokatest.Values(tt, orders), gokatest.Records(tt, shipments))
	}
}

func TestWhatCannotBeHandledIsSetAside(t *testing.T) {
	tt := gokatest.New(t)
	gokatest.Start(tt, graph())
	tt.Send(gokatest.Raw(placed, []byte("a"), []byte("{")), placed.Message("b", Amount{100}), payments.Message("b", Amount{100}), payments.Message("b", Amount{5}))

	letters := gokatest.Records(tt, deadLetters)
	if len(letters) != 2 || letters[0].Key != "a" || letters[1].Headers["goka-error"] != `an order that is "paid" cannot take 5 cents` {
		t.Error(letters)
	}
}
