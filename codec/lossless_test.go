package codec_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/codec/java"
	"github.com/goka/goka/codec/protobuf"
)

func TestJSONRoundsNoNumberOfAnOpenType(t *testing.T) {
	c := codec.JSON[map[string]any]()
	for number, want := range map[string]any{
		"9007199254740993":        json.Number("9007199254740993"),
		"-1152921504606846976":    json.Number("-1152921504606846976"),
		"12345678901234567890.12": json.Number("12345678901234567890.12"),
		"9.007199254740993e15":    json.Number("9.007199254740993e15"),
		"9007199254740992":        9007199254740992.0,
		"100000000000000000000":   1e20,
		"0.30000000000000004":     0.30000000000000004,
		"0.10000000000000001":     0.1,
		"1.2345678901234567e-200": 1.2345678901234567e-200,
	} {
		got, err := c.Decode([]byte(`{"n":` + number + `,"small":[1,{"half":0.5}]}`))
		if whole := (map[string]any{"n": want, "small": []any{1.0, map[string]any{"half": 0.5}}}); err != nil || !reflect.DeepEqual(got, whole) {
			t.Errorf("%s is read as %#v, %v", number, got, err)
		}
	}
	if _, err := c.Decode([]byte(`{"n":9007199254740993} 1`)); err == nil {
		t.Error("bytes after the value are taken")
	}
}

func TestJSONWritesALargeNumberBackFromAnyPlace(t *testing.T) {
	type inner struct{ Big, Small any }
	type state struct {
		inner
		List  []*inner
		ByKey map[string]inner
		Exact json.Number
	}
	const pair = `"Big":9007199254740993,"Small":1`
	const stored = `{` + pair + `,"List":[{` + pair + `},null],"ByKey":{"a":{` + pair + `}},"Exact":2}`
	c := codec.JSON[state]()
	v, err := c.Decode([]byte(stored))
	if err != nil || v.Small != 1.0 || v.List[0].Small != 1.0 || v.ByKey["a"].Small != 1.0 {
		t.Fatalf("got %#v, %v", v, err)
	}
	if written, err := c.Encode(v); err != nil || string(written) != stored {
		t.Errorf("got %s, %v", written, err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestAnOldReaderSaysThatANewerVersionWroteTheValue(t *testing.T) {
	value := []byte("\x00goka/v2 {}")
	for name, err := range map[string]error{
		"JSON":       errorOf(codec.JSON[struct{}]().Decode(value)),
		"ExactJSON":  errorOf(codec.ExactJSON[struct{}]().Decode(value)),
		"StrictJSON": errorOf(codec.StrictJSON[struct{}]().Decode(value)),
		"Int64":      errorOf(codec.Int64().Decode(value)),
		"Long":       errorOf(java.Long().Decode(value)),
		"protobuf":   errorOf(protobuf.New[*wrapperspb.Int64Value]().Decode(value)),
		"Versioned":  errorOf(asList.Decode(value)),
	} {
		if err == nil || !strings.Contains(err.Error(), "a newer version of the program wrote") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
