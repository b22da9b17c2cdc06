package kafkatest

import (
	"flag"
	"os"
	"runtime/debug"
	"slices"
	"testing"

	"go.uber.org/goleak"
)

const asProgram = "GOKA_TEST_AS_PROGRAM"

// Main is a package's TestMain. Its tests mostly wait, so more run at once than
// there are cores. It fails if they leave a goroutine behind.
//
// If program is not nil, the test binary also serves as that program, for
// [Program]. That spares each test run a second link.
func Main(m *testing.M, program func(), options ...goleak.Option) {
	if os.Getenv(asProgram) != "" {
		program()
		return
	}
	parallel := "32"
	if built, _ := debug.ReadBuildInfo(); slices.Contains(built.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		parallel = "12" // more would starve each other on two cores
	}
	if err := flag.Set("test.parallel", parallel); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, options...)
}
