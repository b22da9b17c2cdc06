package integration_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheLibraryLinksNothingOptional(t *testing.T) {
	t.Parallel()
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "..", "../codec", "../storage").Output()
	must(t, err)
	equal(t, "links confluent", strings.Contains(string(linked), "confluent-kafka-go"), true)
	for _, optional := range []string{"franz-go", "schemaregistry", "opentelemetry", "sqlite"} {
		equal(t, "links "+optional, strings.Contains(string(linked), optional), false)
	}
}
