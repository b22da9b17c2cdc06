package examples_test

import (
	"net/http"
	"os"
	"regexp"
	"testing"
)

func TestThereIsSomethingToWatch(t *testing.T) {
	t.Parallel()
	p := example(t, "monitoring").Launch()
	shows := func(path, pattern string) {
		p.Until(path+" shows "+pattern, func() bool {
			status, body := p.Ask(http.MethodGet, path, "")
			return status == http.StatusOK && regexp.MustCompile(pattern).MatchString(body)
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
