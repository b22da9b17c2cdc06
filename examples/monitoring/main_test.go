package main

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/goka/goka/internal/kafkatest"
)

func TestMain(m *testing.M) { kafkatest.Main(m, main) }

func TestThereIsSomethingToWatch(t *testing.T) {
	t.Parallel()
	p := kafkatest.Program(t).Launch()
	p.Until("it prints its address", func() bool { return p.Out.Has("\n") })
	shows := func(path, pattern string) {
		p.Until(path+" shows "+pattern, func() bool {
			response, err := http.Get(strings.TrimSpace(p.Out.String()) + path)
			kafkatest.Must(t, err)
			body, err := io.ReadAll(response.Body)
			kafkatest.Must(t, err, response.Body.Close())
			return response.StatusCode == http.StatusOK && regexp.MustCompile(pattern).Match(body)
		})
	}
	shows("/healthz", "ok")
	shows("/readyz", "ok")
	shows("/", "goka inspector")
	for _, figure := range []string{"handled", "late", "deadLetters", "timers", "acknowledged"} {
		shows("/?format=json", `"`+figure+`":[1-9]`)
	}
	shows("/?table=latest-takings&key=shop-7", `"found":true`)
	shows("/metrics", `(?m)^goka_`)
	if code := p.Signal(os.Interrupt); code != 0 {
		t.Error("exit", code)
	}
}
