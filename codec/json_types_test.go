package codec

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"math/big"
	"net/netip"
	"strconv"
	"strings"
	"time"

	gojson "github.com/goccy/go-json"
)

// These are the Go types on which JSON is compared with encoding/json.

type scalars struct {
	Bool    bool
	Int     int
	Int8    int8
	Int16   int16
	Int32   int32
	Int64   int64
	Uint8   uint8
	Uint16  uint16
	Uint32  uint32
	Uint64  uint64
	Uintptr uintptr
	Float64 float64
	String  string
	Number  json.Number
}

type tagged struct {
	Renamed  int    `json:"a"`
	Capital  int    `json:"A"`
	Left     int    `json:"-"`
	Dash     int    `json:"-,"` //nolint:staticcheck // The name is a dash.
	Kelvin   string `json:"kiss"`
	Accent   string `json:"größe"`
	Markup   string `json:"<b>&"`
	Spaced   int    `json:"two words"`
	Unusable int    `json:"°C"`
	Long     int    `json:"a_name_that_is_longer_than_any_register_of_the_processor_that_reads_it"`
	Quoted   uint64 `json:",string"`
	Élan     int
	_        int
}

type omitted struct {
	Int       int             `json:",omitempty"`
	Float     float64         `json:",omitempty"`
	String    string          `json:",omitempty"`
	Pointer   *int            `json:",omitempty"`
	List      []int           `json:",omitempty"`
	Map       map[string]int  `json:",omitempty"`
	None      [0]int          `json:",omitempty"`
	Struct    inner           `json:",omitempty"`
	Raw       json.RawMessage `json:",omitempty"`
	Word      word            `json:",omitempty"`
	ZeroFloat float64         `json:",omitzero"`
	ZeroList  []int           `json:",omitzero"`
	ZeroArray [2]bool         `json:",omitzero"`
	ZeroInner inner           `json:",omitzero"`
	ZeroTime  time.Time       `json:",omitzero"`
	Even      even            `json:",omitzero"`
	EvenAt    *even           `json:",omitzero"`
	Odd       odd             `json:",omitzero"`
	Removed   Removed         `json:",omitzero"`
	Both      []int           `json:",omitempty,omitzero"`
}

type quoted struct {
	Bool    bool        `json:",string"`
	Int     int64       `json:",string"`
	Uint    uint8       `json:",string"`
	Float   float64     `json:",string"`
	String  string      `json:",string"`
	Pointer *int        `json:",string"`
	Number  json.Number `json:",string"`
	Omitted int         `json:",string,omitempty"`
}

type (
	inner struct{ A, B int }
	Rival struct {
		A, C int
		D    int `json:"B"`
	}
	Deep struct {
		Rival
		E string
	}
	shadowed struct {
		inner
		*Rival
		C string
	}
	middle  struct{ inner }
	left    struct{ middle }
	right   struct{ middle }
	diamond struct {
		left
		right
	}
	embedding struct {
		*Deep
		*inner
		Named Rival `json:"named"`
	}
)

type containers struct {
	Array  [2]inner
	Octets [3]byte
	Lists  [][]string
	Items  []*inner
	Names  map[string]inner
	Ints   map[int8]string
	Uints  map[uint64]*int
	Empty  struct{}
}

type tree struct {
	Value    int
	Next     *tree
	Children []tree
	Named    map[string]*tree `json:",omitempty"`
}

type open struct {
	Any    any
	List   []any
	Map    map[string]any
	Absent any `json:",omitempty"`
}

type standard struct {
	Time     time.Time
	TimeAt   *time.Time
	Duration time.Duration
	Raw      json.RawMessage
	RawAt    *json.RawMessage
}

type flatMethods struct {
	Word     word
	WordAt   *word
	Verbatim verbatim
	ID       id
	IDs      map[string][1]id
	Colors   []*color
}

type deepMethods struct {
	Pairs   map[pair]pair
	Words   map[word]int
	Address netip.Addr
	Big     *big.Int
	Counter counter
	Levels  []level
}

type unsupported struct {
	Channel  chan int        `json:",omitzero"`
	Function func()          `json:",omitzero"`
	Complex  complex128      `json:",omitzero"`
	Keys     map[bool]string `json:",omitempty"`
	Int      int
}

// A word is text by a value receiver.
type word string

func (w word) MarshalText() ([]byte, error) { return []byte("<" + w), nil }

func (w *word) UnmarshalText(text []byte) error {
	*w = word(strings.TrimPrefix(string(text), "<"))
	return nil
}

// A pair is a struct that is text, so it can be a map's key.
type pair struct{ Left, Right string }

func (p pair) MarshalText() ([]byte, error) {
	return []byte(strconv.Quote(p.Left) + "/" + p.Right), nil
}

func (p *pair) UnmarshalText(text []byte) error {
	var found bool
	if p.Left, p.Right, found = strings.Cut(string(text), "/"); !found {
		return errors.New("no slash")
	}
	return nil
}

// A level is text by a pointer receiver.
type level uint8

func (l *level) MarshalText() ([]byte, error) { return []byte("L" + strconv.Itoa(int(*l))), nil }

func (l *level) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(strings.TrimPrefix(string(text), "L"), 10, 8)
	*l = level(n)
	return err
}

// A verbatim shows which bytes a marshaler is given, and may write some that are not JSON.
type verbatim string

func (v verbatim) MarshalJSON() ([]byte, error) {
	if v == "" {
		return []byte(` [ "<&>" ] `), nil
	}
	return []byte(v), nil
}

func (v *verbatim) UnmarshalJSON(data []byte) error {
	*v += verbatim(data)
	return nil
}

// A counter is JSON by a pointer receiver.
type counter struct{ N int }

func (c *counter) MarshalJSON() ([]byte, error)    { return json.Marshal(c.N) }
func (c *counter) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &c.N) }

type even int

func (e even) IsZero() bool { return e%2 == 0 }

type odd struct{ N int }

func (o *odd) IsZero() bool { return o.N%2 != 0 }

// An id is an array that is text, as a UUID is.
type id [2]byte

func (i id) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, i[:]), nil }

func (i *id) UnmarshalText(text []byte) error {
	decoded, err := hex.DecodeString(string(text))
	copy(i[:], decoded)
	return err
}

// A color is a number with methods for both JSON and text.
type color uint8

func (c color) MarshalJSON() ([]byte, error) { return json.Marshal([]int{int(c)}) }
func (c color) MarshalText() ([]byte, error) { return []byte("#" + strconv.Itoa(int(c))), nil }

func (c *color) UnmarshalJSON(data []byte) error {
	*c = color(len(data))
	return nil
}

func (c *color) UnmarshalText(text []byte) error {
	*c = color(100 + len(text))
	return nil
}

// A contextual has a method that only go-json would call.
type contextual struct {
	gojson.MarshalerContext `json:"-"`
}

// A family's children point to their parent.
type family struct {
	Parent   *family `json:"-"`
	Name     string
	Children []*family
}

func (f *family) UnmarshalJSON(data []byte) error {
	type plain family
	err := json.Unmarshal(data, (*plain)(f))
	for _, child := range f.Children {
		child.Parent = f
	}
	return err
}
