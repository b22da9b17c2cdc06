package examples_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestAClientCountsOnlyForThePathOfItsLastLine(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	for i, request := range []string{"ann /gone", "bob /b", "cat /b", "ann /b", "dan /c", "cat /a"} {
		client, path, _ := strings.Cut(request, " ")
		fmt.Fprintf(&log, "%s - - [01/Mar/2020:10:00:%02d +0000] \"GET %s HTTP/1.1\" 200 5\r\n", client, 59-i, path)
	}
	p := example(t, "lastseen", "-")
	p.Stdin = strings.NewReader(log.String())
	if p.Launch().ExitCode() != 0 || p.Out.String() != "/b 2\n/a 1\n/c 1\n" {
		t.Error(p.Out.String())
	}
}
