package metrics_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/metrics"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	kafkatest.Must(t, err)
	return string(text)
}

func distinct(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

func allNames() []string {
	descs := make(chan *prometheus.Desc, 1000)
	metrics.NewCollector().Describe(descs)
	close(descs)
	var text strings.Builder
	for desc := range descs {
		text.WriteString(desc.String())
	}
	return distinct(`fqName: "(\w+)"`, text.String())
}

func TestTheDocsListEveryMetric(t *testing.T) {
	if listed := distinct("(?m)^\\| `(goka_\\w+)`", read(t, "../docs/metrics.md")); !slices.Equal(listed, allNames()) || len(listed) == 0 {
		t.Errorf("the docs list %v\nand there are %v", listed, allNames())
	}
	for _, file := range []string{"alerts.yml", "dashboard.json", "../docs/operations.md"} {
		for _, name := range distinct(`(goka_\w+)`, read(t, file)) {
			if !slices.Contains(allNames(), strings.TrimSuffix(name, "_bucket")) {
				t.Errorf("%s names %s, which does not exist", file, name)
			}
		}
	}
}

func TestEachAlertFiresAndHasItsParagraph(t *testing.T) {
	rules, manual := read(t, "alerts.yml"), strings.ToLower(read(t, "../docs/operations.md"))
	alerts, anchors := distinct(`alert: (\w+)`, rules), distinct(`operations\.md#([\w-]+)`, rules)
	if tested := distinct(`alertname: (\w+)`, read(t, "alerts_test.yml")); !slices.Equal(alerts, tested) || len(anchors) != len(alerts) {
		t.Errorf("alerts %v, tests %v, links %v", alerts, tested, anchors)
	}
	for _, anchor := range anchors {
		if !strings.Contains(manual, "### "+strings.ReplaceAll(anchor, "-", " ")+"\n") {
			t.Error("there is no paragraph for", anchor)
		}
	}
	if output, err := exec.Command(kafkatest.Tool(t, "promtool"), "test", "rules", "alerts_test.yml").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
