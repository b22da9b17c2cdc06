package lossless

import (
	"encoding/json"
	"math"
	"reflect"
	"testing"
	"time"
)

type evenIsZero int

func (n evenIsZero) IsZero() bool { return n%2 == 0 }

func TestOnlyValuesThatJSONGivesBackAreKnownToSurvive(t *testing.T) {
	type sums struct {
		Count int64 `json:"count,string"`
		Bands [2]float64
		Last  struct{ Name string }
	}
	type embedded struct{ Count int }
	for _, c := range []struct {
		value    any
		survives bool
	}{
		{int8(-3), true}, {[2]bool{true}, true}, {sums{Count: 1, Bands: [2]float64{0.1, 1e300}}, true}, {float32(0.1), true}, {"Zoë", true},
		{sums{Bands: [2]float64{0, math.NaN()}}, false}, {math.Inf(-1), false}, {math.Copysign(0, -1), false},
		{sums{Last: struct{ Name string }{"\xff"}}, false},
		{json.Number(""), false}, {time.Now(), false}, {evenIsZero(2), false}, {[]int{1}, false}, {new(1), false}, {map[string]int{}, false},
		{struct{ hidden int }{1}, false}, {struct{ embedded }{}, false},
		{struct {
			Dropped int `json:"-"`
		}{1}, false},
		{struct {
			A int `json:"b"`
			B int
		}{1, 2}, false},
	} {
		if got := survivalOf(reflect.TypeOf(c.value)).Holds(c.value); got != c.survives {
			t.Errorf("%#v survives: %t", c.value, got)
		} else if back := reflect.New(reflect.TypeOf(c.value)); got {
			data, _ := json.Marshal(c.value)
			if err := json.Unmarshal(data, back.Interface()); err != nil || back.Elem().Interface() != c.value {
				t.Errorf("%#v comes back as %#v, %v", c.value, back.Elem(), err)
			}
		}
	}
}
