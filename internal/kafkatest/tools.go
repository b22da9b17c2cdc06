package kafkatest

import (
	"os"
	"os/exec"
	"testing"
)

// Tool returns the path of a program that a test needs. Without it the test is
// skipped, unless GOKA_REQUIRE_TOOLS is set.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("GOKA_REQUIRE_TOOLS") == "" {
		t.Skip("needs", name)
	}
	Must(t, err)
	return path
}
