package examples_test

import (
	"strings"
	"testing"

	"github.com/goka/goka/internal/kafkatest"
)

func countText(t *testing.T, text string, args ...string) *kafkatest.Process {
	p := example(t, "counter", append(args, "-")...)
	p.Stdin = strings.NewReader(text)
	return p.Launch()
}

func TestAFileIsCountedHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	brokers := strings.Join(kafkatest.New(t).Brokers, ",")
	for name, text := range map[string]string{
		"clean": "b x\na y\nc\nb z\n",
		"messy": "\ufeffb x\r\n\r\n  a\ty\r\nc\r\n \r\nb z",
	} {
		p := countText(t, text, "-brokers", brokers)
		if code, want := p.ExitCode(), "b 2\na 1\nc 1\ntotal: 4 lines, 3 keys\n"; code != 0 || p.Out.String() != want {
			t.Errorf("%s: exit %d with %q", name, code, p.Out.String())
		}
	}
}

func TestTheSampleNeedsNoBroker(t *testing.T) {
	t.Parallel()
	p := example(t, "counter").Launch()
	if p.ExitCode() != 0 || strings.Count(p.Out.String(), "user-") != 10 || !p.Out.Has("total: 1000 lines") {
		t.Error(p.Out.String())
	}
}

func TestBadInputIsNamed(t *testing.T) {
	t.Parallel()
	for want, p := range map[string]*kafkatest.Process{
		"line 2 is longer":               countText(t, "a\n"+strings.Repeat("b", 600_000)),
		"line 1 holds a carriage return": countText(t, "a\rb\r"),
		"acks=0 is refused":              countText(t, "a", "-X", "acks=0"),
		"no such file":                   example(t, "counter", "missing.log").Launch(),
	} {
		if p.ExitCode() == 0 || !p.Log.Has(want) {
			t.Errorf("want a failure about %q", want)
		}
	}
}
