package examples_test

import (
	"net"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/goka/goka/internal/kafkatest"
)

func TestHTTPShowsTheService(t *testing.T) {
	t.Parallel()
	s := newCounter(t, kafkatest.New(t), 1)
	s.Produce(kafkatest.Record(s.input, 0, "a", ""), kafkatest.Record(s.input, 0, "b", ""))
	p := s.launch("-http", "127.0.0.1:0")
	var printed []string
	p.Until("it prints its address", func() bool {
		printed = regexp.MustCompile(`serving (\S+)\n`).FindStringSubmatch(p.Log.String())
		return printed != nil
	})
	for path, want := range map[string]string{
		"/healthz": "ok", "/readyz": "ok", "/metrics": "\ngoka_", "/": "goka inspector", "/?format=json": `"handled":2`,
	} {
		p.Until(path+" shows "+want, func() bool {
			status, body := kafkatest.Ask(t, http.MethodGet, printed[1]+path, "")
			return status == http.StatusOK && strings.Contains(body, want)
		})
	}
	if code := p.Signal(syscall.SIGTERM); code != 0 {
		t.Error("exit", code)
	}
}

func TestHTTPRefusesAnAddressThatItCannotHave(t *testing.T) {
	t.Parallel()
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	kafkatest.Must(t, err)
	defer func() { kafkatest.Must(t, busy.Close()) }()
	for address, want := range map[string]string{busy.Addr().String(): "in use", "8080": "missing port", "127.0.0.1:99999": "invalid port"} {
		if p := example(t, "counter", "-http", address).Launch(); p.ExitCode() == 0 || !p.Log.Has("-http: ") || !p.Log.Has(want) {
			t.Errorf("%s: want a failure about %q", address, want)
		}
	}
}
