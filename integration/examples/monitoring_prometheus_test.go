package examples_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/goka/goka/internal/kafkatest"
)

func get(address string) ([]byte, error) {
	response, err := http.Get(address)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	return body, errors.Join(err, response.Body.Close())
}

// startPrometheus returns the address of one that scrapes the target, with our alert rules.
func startPrometheus(t *testing.T, target string) string {
	rules, err := filepath.Abs("../../metrics/alerts.yml")
	dir := t.TempDir()
	config := filepath.Join(dir, "prometheus.yml")
	kafkatest.Must(t, err, os.WriteFile(config, fmt.Appendf(nil,
		"global: {scrape_interval: 500ms, evaluation_interval: 500ms}\nrule_files: [%q]\nscrape_configs: [{job_name: example, static_configs: [{targets: [%q]}]}]\n",
		rules, target), 0o600))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	kafkatest.Must(t, err)
	address := listener.Addr().String()
	server := exec.CommandContext(t.Context(), kafkatest.Tool(t, "prometheus"),
		"--config.file", config, "--storage.tsdb.path", dir, "--web.listen-address", address)
	kafkatest.Must(t, listener.Close(), server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // it is killed
	return "http://" + address
}

func TestPrometheusHasDataForEveryQueryOfTheDashboard(t *testing.T) {
	promtool := kafkatest.Tool(t, "promtool")
	example := example(t, "monitoring").Launch()
	var address *url.URL
	kafkatest.Eventually(t, "the example has printed its address", func() bool {
		line, _, whole := strings.Cut(example.Out.String(), "\n")
		address, _ = url.Parse(line)
		return whole
	})
	prometheus := startPrometheus(t, address.Host)

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	text, err := os.ReadFile("../../metrics/dashboard.json")
	kafkatest.Must(t, err, json.Unmarshal(text, &dashboard))
	queries := []string{`ALERTS{alertname="GokaDeadLetters", alertstate="firing"}`}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$group", ".*", "$name", ".*", "$__rate_interval", "1m").Replace(target.Expr))
		}
	}
	if len(queries) < 30 {
		t.Fatal("too few queries:", queries)
	}
	for _, query := range queries {
		kafkatest.Eventually(t, "there is a number for "+query, func() bool {
			var answer struct {
				Data struct{ Result []struct{ Value [2]any } }
			}
			body, err := get(prometheus + "/api/v1/query?query=" + url.QueryEscape(query))
			return err == nil && json.Unmarshal(body, &answer) == nil &&
				slices.ContainsFunc(answer.Data.Result, func(r struct{ Value [2]any }) bool { return r.Value[1] != "NaN" })
		})
	}

	scraped, err := get("http://" + address.Host + "/metrics")
	check := exec.CommandContext(t.Context(), promtool, "check", "metrics")
	check.Stdin = bytes.NewReader(scraped)
	if output, checkErr := check.CombinedOutput(); err != nil || checkErr != nil {
		t.Error(err, checkErr, string(output))
	}
}
