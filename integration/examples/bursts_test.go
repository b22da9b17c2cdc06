package examples_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestABurstIncludesItsStartAndNotItsEnd(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	for client, seconds := range map[string][]int{"cat": {20, 10, 19, 19}, "bob": {0, 10, 20}, "ann": {7, 7, 7}} {
		for _, second := range seconds {
			fmt.Fprintf(&log, "%s - - [01/Mar/2020:10:00:%02d +0000] \"GET / HTTP/1.1\" 200 5\r\n", client, second)
		}
	}
	p := example(t, "bursts", "-")
	p.Stdin = strings.NewReader(log.String())
	if p.Launch().ExitCode() != 0 || p.Out.String() != "ann 3\ncat 3\nbob 1\n" {
		t.Error(p.Out.String())
	}
}
