package main

import (
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/goka/goka/gokatest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestBadBytesAreSetAsideAtOnce(t *testing.T) {
	tt := gokatest.New(t)
	gokatest.Start(tt, graph())
	tt.Send(gokatest.Raw(orders, []byte("customer-1"), []byte("{")))
	if got := gokatest.Records(tt, deadLetters); len(got) != 1 || got[0].Headers["goka-attempts"] != "1" || !strings.Contains(got[0].Headers["goka-error"], "JSON") {
		t.Error(got)
	}
}

func Example() {
	main()
	// Output:
	// invoice: order-1 700 cents to NO
	// set aside: customer-2 {"ID":"order-2","Product":"tea","Quantity":1}
}
