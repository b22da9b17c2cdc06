package kafkatest

import (
	"flag"
	"os"
	"testing"
)

// AllAtOnceOrProgram is [MainOrProgram] for tests that do little but wait for groups to form.
func AllAtOnceOrProgram(m *testing.M, program func()) int {
	if os.Getenv(asProgram) != "" {
		return MainOrProgram(m, program)
	}
	if err := flag.Set("test.parallel", "32"); err != nil {
		panic(err)
	}
	return m.Run()
}
