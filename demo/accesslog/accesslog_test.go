package accesslog

import (
	"fmt"
	"strings"
	"testing"
)

func line(client, at string) string {
	return fmt.Sprintf("%s - - [%s] \"GET / HTTP/1.1\" 200 5\n", client, at)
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
		log, err := read(strings.NewReader(text), &complaints)
		taken := err == nil && len(log) == 1 && log[0].Client == "::1" && log[0].UnixSeconds == 7
		if taken != (complaint == "") || taken == (err != nil) || !strings.Contains(complaints.String(), complaint) {
			t.Errorf("%.100q gave %v, %v and %q", text, log, err, complaints.String())
		}
	}
}
