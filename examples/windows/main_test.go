package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/goka/goka/internal/kafkatest"
)

func TestMain(m *testing.M) { kafkatest.Main(m, main) }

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
	p := kafkatest.Program(t, "-")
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
	p := kafkatest.Program(t, "-by", "section", "-")
	p.Stdin = strings.NewReader(log.String() + `ann - - [01/Mar/2020:10:00:00 +0000] "" 400 -`)
	want := "/a 2020-03-01T10:00:00Z 200\n/a 2020-03-02T10:00:00Z 200\n/b\ufffd 2020-03-01T10:00:00Z 100\n/b\ufffd 2020-03-02T10:00:00Z 100\n" +
		"- 2020-03-01T10:00:00Z 1\nwindows: 5\n"
	if p.Launch().ExitCode() != 0 || p.Out.String() != want {
		t.Error(p.Out.String())
	}
}

func TestTheSampleNeedsNoFile(t *testing.T) {
	t.Parallel()
	p := kafkatest.Program(t).Launch()
	if p.ExitCode() != 0 || strings.Count(p.Out.String(), "client-") != 10 || !p.Out.Has("windows: ") {
		t.Error(p.Out.String())
	}
}

func TestLinesAreReadOrRefused(t *testing.T) {
	const at = "01/Jan/1970:01:00:07 +0100"
	good := strings.TrimSpace(line("::1", at))
	for text, complaint := range map[string]string{
		"\ufeff" + good + "\r\n":                        "",
		good + ` "-" "a \"quoted\" [agent]" 0.003`:      "",
		"::1 - ann [" + at + `] "" 400 -`:               "",
		good + good:                                     "not in Common Log Format",
		good + "\r" + good:                              "carriage return",
		good[:40]:                                       "not in Common Log Format",
		strings.Repeat("\x00", 600_000):                 "not in Common Log Format",
		line("::1", "31/Feb/2020:00:00:00 +0000"):       "is not a time",
		line("::1", "01/Mar/2020:00:00:00"):             "is not a time",
		line("::1", "01/Jan/0001:00:00:00 +0000") + " ": "1970",
	} {
		var complaints strings.Builder
		log, err := readLog(strings.NewReader(text), &complaints)
		read := err == nil && len(log) == 1 && log[0].Client == "::1" && log[0].UnixSeconds == 7
		if read != (complaint == "") || read == (err != nil) || !strings.Contains(complaints.String(), complaint) {
			t.Errorf("%.100q gave %v, %v and %q", text, log, err, complaints.String())
		}
	}
}
