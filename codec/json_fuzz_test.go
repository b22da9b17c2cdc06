package codec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync"
	"testing"

	gojson "github.com/goccy/go-json"

	"github.com/goka/goka/internal/lossless"
	"github.com/goka/goka/internal/versioned"
)

// A subject encodes and decodes one type. Its values are pointers to that type.
type subject struct {
	goType reflect.Type
	encode func(v any) ([]byte, error)
	decode func(data []byte) (any, error)
	// differs is true for a text that the codec is meant to read otherwise than encoding/json.
	differs func(data []byte) bool
}

func subjectFor[T any]() subject {
	return subject{
		goType: reflect.TypeFor[T](),
		encode: func(v any) ([]byte, error) { return JSON[T]().Encode(*v.(*T)) },
		decode: func(data []byte) (any, error) {
			v, err := JSON[T]().Decode(data)
			return &v, err
		},
		differs: func(data []byte) bool { return lossless.TypeFor[T]().MayRound(data) || versioned.Refuse(data) != nil },
	}
}

// subjectOf does what JSON does for a type that is made at run time, and so cannot be a type argument.
func subjectOf(t reflect.Type) subject {
	quick := quickWaysOf(t)
	return subject{
		goType: t,
		encode: func(v any) ([]byte, error) {
			if quick.encode {
				if data, err := gojson.Marshal(reflect.ValueOf(v).Elem().Interface()); err == nil {
					return data, nil
				}
			}
			return json.Marshal(v)
		},
		decode: func(data []byte) (any, error) {
			if v := reflect.New(t).Interface(); quick.decode && gojson.Unmarshal(data, v) == nil {
				return v, nil
			}
			v := reflect.New(t).Interface()
			return v, json.Unmarshal(data, v)
		},
		differs: func([]byte) bool { return false },
	}
}

var quickSubjects = []subject{
	subjectFor[scalars](), subjectFor[tagged](), subjectFor[omitted](), subjectFor[shadowed](), subjectFor[embedding](),
	subjectFor[containers](), subjectFor[tree](), subjectFor[*tree](), subjectFor[standard](), subjectFor[flatMethods](),
	subjectFor[string](), subjectFor[int64](), subjectFor[float64](), subjectFor[json.RawMessage](), subjectFor[*word](),
	subjectFor[[]inner](), subjectFor[[1]*int](), subjectFor[map[string]int](), subjectFor[struct{ Only *inner }](),
}

var subjects = append([]subject{
	subjectFor[any](), subjectFor[open](), subjectFor[quoted](), subjectFor[deepMethods](),
	subjectFor[unsupported](), subjectFor[counter](), subjectFor[contextual](), subjectFor[float32](), subjectFor[struct{ Bytes []byte }](),
	subjectFor[diamond](), subjectFor[map[color]int](), subjectFor[map[string][1]counter](), subjectFor[struct{ A, B **counter }](),
}, quickSubjects...)

func (s subject) compareEncoding(t *testing.T, v any) []byte {
	t.Helper()
	want, wantErr := json.Marshal(v)
	got, err := s.encode(v)
	if !bytes.Equal(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Fatalf("%v is encoded as\n%.2000q, %v, and by encoding/json as\n%.2000q, %v", s.goType, got, err, want, wantErr)
	}
	return want
}

func (s subject) compareDecoding(t *testing.T, data []byte) {
	t.Helper()
	if s.differs(data) {
		return
	}
	want, buffer := reflect.New(s.goType).Interface(), bytes.Clone(data)
	wantErr := json.Unmarshal(data, want)
	got, err := s.decode(buffer)
	if !bytes.Equal(buffer, data) {
		t.Fatalf("decoding %.2000q into %v has changed it", data, s.goType)
	}
	// The value may share no memory with the caller's buffer, or with one that the library reuses.
	clear(buffer)
	_, _ = JSON[int]().Decode(append(bytes.Repeat([]byte(" "), len(data)), '0'))
	if !reflect.DeepEqual(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Fatalf("%v reads %.2000q as\n%+v, %v, and by encoding/json as\n%+v, %v", s.goType, data, got, err, want, wantErr)
	}
	// Encoding shows the sign of a zero, which DeepEqual does not.
	if again, _ := json.Marshal(got); err == nil && !bytes.Equal(again, s.compareEncoding(t, want)) {
		t.Fatalf("%v reads %.2000q as %.2000s", s.goType, data, again)
	}
}

func (s subject) compareOnMadeValue(t *testing.T, m maker) {
	t.Helper()
	v := reflect.New(s.goType)
	m.fill(v.Elem(), 0)
	data := s.compareEncoding(t, v.Interface())
	s.compareDecoding(t, data)
	for range 4 {
		s.compareDecoding(t, m.change(data))
	}
}

// FuzzJSON holds the codec to the bytes, values and errors of encoding/json.
func FuzzJSON(f *testing.F) {
	for seed := range uint64(10 * len(subjects)) {
		m, v := maker{rand.New(rand.NewPCG(seed, 1))}, reflect.New(subjects[seed%uint64(len(subjects))].goType)
		m.fill(v.Elem(), 0)
		data, _ := json.Marshal(v.Interface())
		f.Add(seed, data)
	}
	f.Fuzz(func(t *testing.T, seed uint64, data []byte) {
		m, s := maker{rand.New(rand.NewPCG(seed, 0))}, subjects[seed%uint64(len(subjects))]
		s.compareDecoding(t, data)
		s.compareOnMadeValue(t, m)
		subjectOf(m.goType(3)).compareOnMadeValue(t, m)
	})
}

func TestJSONReadsEachOddValueInEachFieldAsEncodingJSONDoes(t *testing.T) {
	for _, s := range subjects {
		forms := []string{"%s", `{"unknown":%s}`, "{%s:1}"}
		if s.goType.Kind() == reflect.Struct {
			for _, f := range reflect.VisibleFields(s.goType) {
				forms = append(forms, `{"`+f.Name+`":%s}`, `{"`+f.Name+`":%s,"`+f.Name+`":null}`)
			}
		}
		for _, form := range forms {
			for _, value := range oddJSON {
				s.compareDecoding(t, fmt.Appendf(nil, form, value))
			}
		}
	}
}

func TestJSONHasTheDepthLimitOfEncodingJSON(t *testing.T) {
	for depth := 9999; depth <= 10001; depth++ {
		lists := strings.Repeat("[", depth) + strings.Repeat("]", depth)
		subjectFor[any]().compareDecoding(t, []byte(lists))
		subjectFor[inner]().compareDecoding(t, []byte(`{"unknown":`+lists+"}"))
		subjectFor[standard]().compareDecoding(t, []byte(`{"Raw":`+lists+"}"))
		subjectFor[standard]().compareEncoding(t, &standard{Raw: []byte(lists)})
		subjectFor[tree]().compareDecoding(t, []byte(strings.Repeat(`{"Next":`, depth)+"null"+strings.Repeat("}", depth)))
	}
}

func TestJSONRefusesACycle(t *testing.T) {
	type list []list
	type table map[string]table
	byPointer, byList, byMap := &tree{}, list{nil}, table{}
	byPointer.Next, byList[0], byMap["a"] = byPointer, byList, byMap
	subjectFor[tree]().compareEncoding(t, byPointer)
	subjectFor[list]().compareEncoding(t, &byList)
	subjectFor[table]().compareEncoding(t, &byMap)
}

func TestJSONCallsNoPointerMethodOfAValueInAnInterface(t *testing.T) {
	subjectFor[open]().compareEncoding(t, &open{Any: [1]counter{{7}}})
}

func TestJSONLetsAnUnmarshalerKeepItsReceiver(t *testing.T) {
	got, err := JSON[family]().Decode([]byte(`{"Name":"Ada","Children":[{}]}`))
	if err != nil || got.Children[0].Parent.Name != "Ada" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestGoroutinesCanMeetATypeTogether(t *testing.T) {
	for seed := range uint64(20) {
		goType := maker{rand.New(rand.NewPCG(seed, 2))}.goType(3)
		var group sync.WaitGroup
		for i := range uint64(4) {
			group.Go(func() {
				t.Run(fmt.Sprint(seed, "/", i), func(t *testing.T) {
					m := maker{rand.New(rand.NewPCG(seed, i))}
					subjectOf(goType).compareOnMadeValue(t, m)
					quickSubjects[seed%uint64(len(quickSubjects))].compareOnMadeValue(t, m)
				})
			})
		}
		group.Wait()
	}
}

// Without this, the tests above might compare encoding/json with itself.
func TestUsualTypesGoToTheQuickLibrary(t *testing.T) {
	for _, s := range quickSubjects {
		if ways := quickWaysOf(s.goType); !ways.encode || !ways.decode {
			t.Errorf("%v has %+v", s.goType, ways)
		}
	}
}
