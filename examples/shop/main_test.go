package main

import (
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func Example() {
	main()
	// Output:
	// three orders:
	// north 750
	// south 100
	// ann moves south:
	// south 850
}
