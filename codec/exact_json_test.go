package codec

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestExactJSONKeepsLargeNumbers(t *testing.T) {
	state := map[string]any{"id": json.Number("9007199254740993"), "list": []any{json.Number("0.10000000000000000001")}}
	roundTrip(t, ExactJSON[map[string]any](), state, `{"id":9007199254740993,"list":[0.10000000000000000001]}`)
	if plain, err := JSON[any]().Decode([]byte("1")); err != nil || plain != 1.0 {
		t.Errorf("JSON gives %#v, %v, and not a float64", plain, err)
	}
}

func TestOnlyStrictJSONRefusesUnknownFields(t *testing.T) {
	type order struct{ Item string }
	data := []byte(`{"Item":"tea","Size":2} `)
	if got, err := ExactJSON[order]().Decode(data); err != nil || got.Item != "tea" {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := StrictJSON[order]().Decode(data); err == nil || !strings.Contains(err.Error(), "Size") {
		t.Errorf("got %v", err)
	}
}

func TestAllJSONCodecsWantOneWholeValue(t *testing.T) {
	for _, c := range []Codec[any]{JSON[any](), ExactJSON[any](), StrictJSON[any]()} {
		for _, data := range []string{"", " ", "{", "1 2", "{}}", "[]]", "{},", `{}"`, "{} tru", strings.Repeat("[", 1<<20)} {
			if v, err := c.Decode([]byte(data)); err == nil {
				t.Errorf("%T reads %.20q as %v", c, data, v)
			}
		}
	}
}
