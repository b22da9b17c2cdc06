package lossless

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

type item struct {
	N int `json:"n"`
}

type embedded struct {
	Note string `json:"note,omitempty"`
}

// renamed reads a former name of its field, which must not come back.
type renamed struct{ Now int }

func (r *renamed) UnmarshalJSON([]byte) error { return nil }

type Optional struct {
	Part item `json:"part,omitzero"`
}

type state struct {
	embedded
	*Optional
	Inner   item            `json:"inner,omitzero"`
	Next    *state          `json:"next,omitempty"`
	ByKey   map[string]item `json:"byKey,omitempty"`
	List    []item          `json:"list,omitempty"`
	Open    map[string]any  `json:"open,omitempty"`
	At      time.Time       `json:"at,omitzero"`
	Renamed renamed         `json:"renamed,omitzero"`
}

const refused = "would lose the stored field"

var histories = []struct{ name, stored, updated, want string }{
	{"none", `{"note":"a\"}","open":{"x":[1,{"y":2}]},"at":"2020-01-01T00:00:00Z"}`, `{}`, `{}`},
	{"at the top", ` { "x" : [1, "]"] , "note":"a", "y":-1e3 } `, `{"note":"b"}`, `{"note":"b","x":[1, "]"],"y":-1e3}`},
	{"known in another spelling", `{"NOTE":"a","\u0069nner":{"N":1}}`, `{}`, `{}`},
	{"nested", `{"next":{"inner":{"n":1,"x":1}}}`, `{"next":{"inner":{"n":2}}}`, `{"next":{"inner":{"n":2,"x":1}}}`},
	{"in a struct that is left out", `{"inner":{"n":1,"x":1}}`, `{}`, `{"inner":{"x":1}}`},
	{"behind a pointer that is cleared", `{"next":{"x":1}}`, `{}`, `{}`},
	{"behind an embedded pointer that is cleared", `{"part":{"n":1,"x":1}}`, `{}`, `{}`},
	{"in a type that decodes itself", `{"renamed":{"Former":1}}`, `{"renamed":{"Now":1}}`, `{"renamed":{"Now":1}}`},
	{"in a map", `{"byKey":{"a":{"x":1},"b":{"x":2}}}`, `{"byKey":{"b":{"n":1},"c":{"n":2}}}`, `{"byKey":{"b":{"n":1,"x":2},"c":{"n":2}}}`},
	{"in a list that grows and is sorted", `{"list":[{"n":2,"x":2},{"n":1,"x":1}]}`, `{"list":[{"n":0},{"n":1},{"n":2}]}`, `{"list":[{"n":0},{"n":1,"x":1},{"n":2,"x":2}]}`},
	{"in a list that shrinks", `{"list":[{"n":1,"x":1},{"n":2,"x":2}]}`, `{"list":[{"n":2}]}`, `{"list":[{"n":2,"x":2}]}`},
	{"beside an item that changes", `{"list":[{"n":1},{"n":2,"x":2}]}`, `{"list":[{"n":3},{"n":2}]}`, `{"list":[{"n":3},{"n":2,"x":2}]}`},
	{"in equal items", `{"list":[{"n":1,"x":1},{"n":1,"x":2}]}`, `{"list":[{"n":1},{"n":1}]}`, `{"list":[{"n":1,"x":1},{"n":1,"x":2}]}`},
	{"in an item that changes", `{"list":[{"n":1,"x":1}]}`, `{"list":[{"n":2}]}`, refused},
	{"in equal items, of which one goes", `{"list":[{"n":1},{"n":1,"x":2}]}`, `{"list":[{"n":1}]}`, refused},
}

func TestUnknownFieldsStayInTheirPlaceOrAreRefused(t *testing.T) {
	for _, h := range histories {
		got, err := TypeFor[state]().KeepUnknownFields([]byte(h.stored), []byte(h.updated))
		if err != nil && strings.Contains(err.Error(), refused) {
			got = []byte(refused)
		}
		if string(got) != h.want {
			t.Errorf("%s: got %s, %v, want %s", h.name, got, err, h.want)
		}
	}
}

func TestStateWithoutUnknownFieldsCostsNoAllocation(t *testing.T) {
	stored, typ := []byte(`{"note":"a","next":{"list":[{"n":1}],"byKey":{"a":{"n":1}}}}`), TypeFor[*state]()
	if n := testing.AllocsPerRun(10, func() { _, _ = typ.KeepUnknownFields(stored, stored) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzUnknownFields(f *testing.F) {
	for _, h := range histories {
		f.Add([]byte(h.stored))
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		typ := TypeFor[state]()
		typ.HasUnknownFields(stored) // must end, whatever the bytes
		var before, after state
		if json.Unmarshal(stored, &before) != nil {
			return
		}
		updated, err := json.Marshal(before)
		if err != nil {
			return
		}
		kept, err := typ.KeepUnknownFields(stored, updated)
		if err != nil {
			return
		}
		if err := json.Unmarshal(kept, &after); err != nil {
			t.Fatalf("%s became %s: %v", stored, kept, err)
		}
		if again, _ := json.Marshal(after); string(again) != string(updated) {
			t.Errorf("%s is read as %s, and not as %s", kept, again, updated)
		}
	})
}
