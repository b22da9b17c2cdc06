package examples_test

import (
	"strings"
	"testing"
)

func TestWordsAreCountedWhateverTheirCaseAndSpacing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ text, want string }{
		"as saved on Windows": {"\ufeffÄ b\r\n\r\n\tä  C\u00a0c a", "c 2\nä 2\na 1\nb 1\nwords: 4\n"},
		"one long line":       {strings.Repeat("x"+strings.Repeat(" ", 20), 60_000) + "k j i h g f e d c b", "x 60000\nb 1\nc 1\nd 1\ne 1\nf 1\ng 1\nh 1\ni 1\nj 1\nwords: 11\n"},
		"empty":               {"", "words: 0\n"},
		"Latin-1":             {"a caf\xe9", "word 2, \"caf\\xe9\", is not UTF-8: save the file in that encoding\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := example(t, "wordcount", "-")
			p.Stdin = strings.NewReader(c.text)
			if failed := p.Launch().ExitCode() != 0; failed == strings.Contains(c.want, "words:") || p.Out.String()+p.Log.String() != c.want {
				t.Error(p.Out.String(), p.Log.String())
			}
		})
	}
}
