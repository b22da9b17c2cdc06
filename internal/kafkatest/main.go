package kafkatest

import (
	"flag"
	"os"
	"testing"

	"go.uber.org/goleak"
)

const asProgram = "GOKA_TEST_AS_PROGRAM"

// Main is a package's TestMain. Its tests mostly wait, so more run at once than
// there are cores. It fails if they leave a goroutine behind.
//
// If program is not nil, the test binary also serves as that program, for
// [Program]. That spares each test run a second link.
func Main(m *testing.M, program func()) {
	if os.Getenv(asProgram) != "" {
		program()
		return
	}
	if err := flag.Set("test.parallel", "32"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}
