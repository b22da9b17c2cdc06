//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goka/goka/internal/kafkatest"
)

func TestMain(m *testing.M) { kafkatest.Main(m, main) }

func TestTheCheckerNamesEachKindOfDamage(t *testing.T) {
	var s state
	for _, number := range []int64{1, 1, 3, 2, 5} {
		s.Inputs[0].apply(number)
	}
	sent := 2*keyCount*5 + 1 // so the first key's first input is owed 6
	table, outputs := map[string]state{}, map[event]int64{}
	for n := range sent {
		e := eventAt(n)
		histories := table[e.Key]
		histories.Inputs[e.Input].apply(e.Number)
		table[e.Key], outputs[e] = histories, 1
	}
	if got := compare(sent, table, outputs); got != (findings{messages: sent}) {
		t.Fatalf("a sound run: %+v", got)
	}
	s.Inputs[1] = table["key-0"].Inputs[1]
	table["key-0"], outputs[eventAt(1)], outputs[eventAt(2)] = s, 0, 3
	if got, want := compare(sent, table, outputs), (findings{messages: sent, updates: damage{2, 1, 1}, outputs: damage{1, 2, 0}}); got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func harness(t *testing.T, args ...string) *kafkatest.Process {
	p := kafkatest.Program(t, append(args, "-session=2s")...)
	p.Env = append(p.Env, "TMPDIR="+t.TempDir())
	p.Launch().Wait()
	return p
}

func TestAFewFaultsBreakNoPromise(t *testing.T) {
	t.Parallel()
	if p := harness(t, "-faults=6", "-only=instance"); p.ExitCode() != 0 || strings.Count(p.Out.String(), "6 faults fired while work remained") != 2 {
		t.Error(p.Out.String())
	}
}

func TestTheCheckerFailsWithoutFences(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	original, err := filepath.Abs("../state/partition.go")
	kafkatest.Must(t, err)
	source, err := os.ReadFile(original)
	const rule = "return fence != nil &&"
	if strings.Count(string(source), rule) != 1 {
		t.Fatal("cannot find the fence:", err)
	}
	changed, overlay, program := filepath.Join(dir, "partition.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "unfenced")
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {original: changed}})
	kafkatest.Must(t, err, os.WriteFile(overlay, replacements, 0o600),
		os.WriteFile(changed, []byte(strings.Replace(string(source), rule, "return false &&", 1)), 0o600))
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s", "-overlay", overlay, "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	// A kill that comes just after a commit finds nothing to repeat, so one run can miss.
	for seed := range 5 {
		p := harness(t, "-faults=6", "-only=kill an instance", "-modes=default", "-program", program, fmt.Sprint("-seed=", seed))
		t.Log(p.Out.String())
		if p.ExitCode() != 0 && regexp.MustCompile(`updates: 0 lost, [1-9]\d* repeated`).MatchString(p.Out.String()) {
			return
		}
	}
	t.Error("the checker saw no repeated update")
}
