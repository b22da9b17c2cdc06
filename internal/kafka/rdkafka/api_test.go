package rdkafka

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func output(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stdin = strings.NewReader(input)
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
	return strings.TrimSpace(string(out))
}

// The compiler refuses a function that is declared in two ways. Constants and layouts are compared by assertions.
func TestOurDeclarationsAgreeWithTheBundledHeader(t *testing.T) {
	ours, err := os.ReadFile("api.h")
	if err != nil {
		t.Fatal(err)
	}
	module := output(t, "", "go", "list", "-m", "-f", "{{.Dir}}", "github.com/confluentinc/confluent-kafka-go/v2")
	source := fmt.Sprintf("#include %q\n#include <stddef.h>\n#include \"api.h\"\n", filepath.ToSlash(module)+"/kafka/librdkafka_vendor/rdkafka.h")
	for _, constant := range regexp.MustCompile(`(RD_KAFKA_\w+) = (-?\w+)`).FindAllStringSubmatch(string(ours), -1) {
		source += fmt.Sprintf("_Static_assert(%s == %s, %[1]q);\n", constant[1], constant[2])
	}
	for _, layout := range regexp.MustCompile(`typedef struct (\{[^}]*\}) (\w+);`).FindAllStringSubmatch(string(ours), -1) {
		source += fmt.Sprintf("typedef struct %s our_%s;\n_Static_assert(sizeof(our_%[2]s) == sizeof(%[2]s), %[2]q);\n", layout[1], layout[2])
		for _, field := range regexp.MustCompile(`(?m)(\w+)(, \w+)?;`).FindAllStringSubmatch(layout[1], -1) {
			source += fmt.Sprintf("_Static_assert(offsetof(our_%s, %s) == offsetof(%[1]s, %[2]s), %[2]q);\n", layout[2], field[1])
		}
	}
	if assertions := strings.Count(source, "_Static_assert"); assertions < 40 {
		t.Errorf("only %d assertions were made", assertions)
	}
	compiler := strings.Fields(output(t, "", "go", "env", "CC"))
	output(t, source, compiler[0], append(compiler[1:], "-fsyntax-only", "-I.", "-xc", "-")...)
}
