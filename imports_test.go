package goka_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheLibraryDoesNotLinkTheTestBroker(t *testing.T) {
	t.Parallel()
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".", "./codec", "./storage").Output()
	must(t, err)
	equal(t, "links confluent", strings.Contains(string(linked), "confluent-kafka-go"), true)
	equal(t, "links franz-go", strings.Contains(string(linked), "franz-go"), false)
}
