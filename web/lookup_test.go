package web_test

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/goka/goka/web"
)

type entry struct {
	Key, Value       string
	Found, Truncated bool
}

func question(table, key string) string { return url.Values{"table": {table}, "key": {key}}.Encode() }

type brokenTable struct{}

func (brokenTable) Get(string) (int, bool, error) {
	return 0, false, errors.New("ask https://ann:secret@registry.invalid/1: \xff")
}

func TestLookupsThatCannotBeAnsweredSayWhy(t *testing.T) {
	inspector := web.NewInspector()
	web.EnableLookup(inspector, "broken", brokenTable{})
	for query, want := range map[string]struct {
		status int
		text   string
	}{
		question("other", "a"):    {http.StatusForbidden, "not enabled"},
		question("broken", `a\x`): {http.StatusBadRequest, "bad escape"},
		question("broken", `a\`):  {http.StatusBadRequest, "bad escape"},
		question("broken", "a"):   {http.StatusServiceUnavailable, `ask https://registry.invalid/1: \\xff`},
		"table=broken":            {http.StatusBadRequest, "both table and key"},
		"table=broken&key=%zz":    {http.StatusBadRequest, "invalid URL escape"},
		"format=xml":              {http.StatusBadRequest, "only format"},
	} {
		if answer := get(inspector, "/?"+query); answer.Code != want.status || !strings.Contains(answer.Body.String(), want.text) {
			t.Errorf("%s: %d %s", query, answer.Code, answer.Body)
		}
	}
}

func FuzzAKeyIsFoundByTheTextThatShowsIt(f *testing.F) {
	for _, key := range []string{"", " a+b&c ", hostile, `\xff`, "\\\xff", "\"\n\ufffd\U000e0001"} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		inspector := web.NewInspector()
		web.EnableLookup(inspector, "t", table[int]{key: 1})
		byBytes := decode[entry](t, get(inspector, "/?"+question("t", strings.ReplaceAll(key, `\`, `\\`))))
		byText := decode[entry](t, get(inspector, "/?"+question("t", byBytes.Key)))
		if !byBytes.Found || byText != byBytes {
			t.Errorf("%+v by its bytes, and %+v by its text", byBytes, byText)
		}
	})
}

func TestValuesAreShownAsText(t *testing.T) {
	type public struct{ Name string }
	type private struct{ n int }
	long := strings.Repeat("a", 64<<10)
	inspector := web.NewInspector()
	web.EnableLookup(inspector, "t", table[any]{
		"string": hostile, "bytes": []byte("\\\x01"), "number": 7, "long": long + "b",
		"struct": &public{"<b>\n\u202e"}, "binary field": public{"\xff"}, "private": private{3},
	})
	for _, want := range []entry{
		{"string", hostileShown, true, false},
		{"bytes", `\\\x01`, true, false},
		{"number", "7", true, false},
		{"long", long, true, true},
		{"struct", `{"Name":"<b>\n\u202e"}`, true, false},
		{"binary field", `{Name:\xff}`, true, false},
		{"private", "{n:3}", true, false},
		{"missing", "", false, false},
	} {
		if got := decode[entry](t, get(inspector, "/?"+question("t", want.Key))); got != want {
			t.Errorf("%s: got %.100v", want.Key, got)
		}
	}
}
