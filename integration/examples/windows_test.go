package examples_test

import (
	"fmt"
	"strings"
	"testing"
)

func line(client, at string) string {
	return fmt.Sprintf("%s - - [%s] \"GET / HTTP/1.1\" 200 5\n", client, at)
}

func TestEveryLineIsCountedOrNamed(t *testing.T) {
	t.Parallel()
	log := line("ann", "01/Mar/2020:10:59:59 +0000") +
		line("ann", "01/Jan/2999:00:00:00 +0000") +
		line("ann", "01/Mar/2020:11:00:00 +0000") +
		line("ann", "05/Mar/2020:00:00:00 +0000") +
		line("bob", "01/Mar/2020:16:00:00 +0530")
	p := example(t, "windows", "-")
	p.Stdin = strings.NewReader(log + "\nnonsense\n" + log + line("bob", "01/Mar/2020:10:00:00 +0000"))
	want := `bob 2020-03-01T10:00:00Z 3
ann 2020-03-01T10:00:00Z 2
ann 2020-03-01T11:00:00Z 2
ann 2020-03-05T00:00:00Z 2
ann 2999-01-01T00:00:00Z 2
windows: 5
`
	if p.Launch().ExitCode() != 0 || p.Out.String() != want || !p.Log.Has("line 7 is not counted") {
		t.Error(p.Out.String())
	}
}

func TestRequestsAreCountedBySection(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	for i := range 600 {
		at := fmt.Sprintf("%02d/Mar/2020:10:%02d:00 +0000", 1+i/300, i%60)
		log.WriteString(strings.Replace(line(fmt.Sprint("client-", i%17), at), "GET / ", []string{"GET /a ", "GET /a ", "GET /b\xff "}[i%3], 1))
	}
	p := example(t, "windows", "-by", "section", "-")
	p.Stdin = strings.NewReader(log.String() + `ann - - [01/Mar/2020:10:00:00 +0000] "" 400 -`)
	want := "/a 2020-03-01T10:00:00Z 200\n/a 2020-03-02T10:00:00Z 200\n/b\ufffd 2020-03-01T10:00:00Z 100\n/b\ufffd 2020-03-02T10:00:00Z 100\n" +
		"- 2020-03-01T10:00:00Z 1\nwindows: 5\n"
	if p.Launch().ExitCode() != 0 || p.Out.String() != want {
		t.Error(p.Out.String())
	}
}

func TestTheSampleNeedsNoFile(t *testing.T) {
	t.Parallel()
	p := example(t, "windows").Launch()
	if p.ExitCode() != 0 || strings.Count(p.Out.String(), "client-") != 10 || !p.Out.Has("windows: ") {
		t.Error(p.Out.String())
	}
}

func TestDaysEndAtLocalMidnight(t *testing.T) {
	t.Parallel()
	p := example(t, "windows", "-days", "America/Los_Angeles", "-")
	p.Stdin = strings.NewReader(line("ann", "14/Mar/2021:08:00:00 +0000") + line("ann", "15/Mar/2021:06:59:59 +0000") + line("ann", "15/Mar/2021:07:00:00 +0000"))
	if p.Launch().ExitCode() != 0 || p.Out.String() != "ann 2021-03-14 2\nann 2021-03-15 1\nwindows: 2\n" {
		t.Error(p.Out.String())
	}
}
