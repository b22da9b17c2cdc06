package web_test

import (
	"context"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka/internal/kafkatest"
)

// A dom is a page after its script has run, without the script and the style.
type dom string

var (
	assets = regexp.MustCompile(`(?s)<script.*?</script>|<style.*?</style>`)
	tags   = regexp.MustCompile(`<[^>]*>`)
)

func (d dom) text() string { return html.UnescapeString(tags.ReplaceAllString(string(d), "")) }

func chromiumFlags(t *testing.T) []string {
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(),
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // it does not start as root otherwise
	}
	return flags
}

// browse leaves a page open for a few polls of Chromium's virtual clock.
func browse(t *testing.T, h http.Handler, target string) dom {
	t.Helper()
	chromium := kafkatest.Tool(t, "chromium")
	server := httptest.NewServer(h)
	defer server.Close()

	args := append(chromiumFlags(t), "--enable-logging=stderr", "--virtual-time-budget=7500", "--dump-dom")
	ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Patience)
	defer cancel()
	var log strings.Builder
	browser := exec.CommandContext(ctx, chromium, append(args, server.URL+target)...)
	browser.Stderr, browser.WaitDelay = &log, 5*time.Second
	page, err := browser.Output()
	if err != nil {
		t.Fatalf("chromium: %v\n%s", err, &log)
	}
	for line := range strings.Lines(log.String()) {
		if strings.Contains(line, ":CONSOLE") { // a script's error, or a breach of the policy
			t.Error(line)
		}
	}
	return dom(assets.ReplaceAll(page, nil))
}
