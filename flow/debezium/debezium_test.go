package debezium_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/flow/debezium"
	"github.com/goka/goka/gokatest"
)

type product struct {
	ID       int64   `json:"id" avro:"id"`
	Name     string  `json:"name" avro:"name"`
	Category *int64  `json:"category_id" avro:"category_id"`
	Price    float64 `json:"price" avro:"price"`
}

var (
	products = goka.NewStream("shop.public.products", debezium.JSON[product]())
	copied   = goka.NewTable("copy", codec.JSON[product]())
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// envelope returns an event as the connector for PostgreSQL writes it.
func envelope(op, before, after string) string {
	return fmt.Sprintf(`{"before":%s,"after":%s,"source":{"version":"3.0.8.Final","connector":"postgresql","name":"shop","ts_ms":1700000000000,`+
		`"snapshot":"false","db":"shop","schema":"public","table":"products","txId":771,"lsn":24023128,"xmin":null},`+
		`"transaction":null,"op":%q,"ts_ms":1700000000412,"ts_us":1700000000412345}`, before, after, op)
}

const (
	keySchema = `{"type":"struct","fields":[{"type":"int32","optional":false,"field":"id"}],"optional":false,"name":"shop.public.products.Key"}`
	rowSchema = `"type":"struct","fields":[{"type":"int32","optional":false,"field":"id"},{"type":"string","optional":false,"field":"name"},` +
		`{"type":"int32","optional":true,"field":"category_id"},{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal",` +
		`"version":1,"parameters":{"scale":"2","connect.decimal.precision":"10"},"field":"price"}],"optional":true,"name":"shop.public.products.Value"`
	valueSchema = `{"type":"struct","fields":[{` + rowSchema + `,"field":"before"},{` + rowSchema + `,"field":"after"},` +
		`{"type":"string","optional":false,"field":"op"}],"optional":false,"name":"shop.public.products.Envelope","version":2}`
)

func withSchema(schema, payload string) string {
	return `{"schema":` + schema + `,"payload":` + payload + `}`
}

// raw takes the empty string for null.
func raw(key, value string) goka.Message {
	orNull := func(text string) []byte {
		if text == "" {
			return nil
		}
		return []byte(text)
	}
	return gokatest.Raw(products, orNull(key), orNull(value))
}

func copier(tt *gokatest.Tester, app *flow.App) *gokatest.Tester {
	flow.FromChanges(app, products, debezium.Rows[product]()).Store("products").To(copied)
	gokatest.StartApp(tt, app)
	return tt
}

// A connector writes what a database does. Its converter gains or loses schemas.enable now and then, which moves keys to other partitions.
type connector struct {
	*rand.Rand
	rows       map[string]product
	messages   []goka.Message
	hasSchemas bool
	at         time.Time
}

func (c *connector) write(id int64, value string) {
	key := fmt.Sprintf(`{"id":%d}`, id)
	if c.hasSchemas {
		if key = withSchema(keySchema, key); value != "" {
			value = withSchema(valueSchema, value)
		}
	}
	c.at = c.at.Add(time.Millisecond)
	c.messages = append(c.messages, raw(key, value).WithTimestamp(c.at))
}

func (c *connector) put(op string, p product) {
	row, _ := json.Marshal(p)
	c.rows[fmt.Sprint(p.ID)] = p
	c.write(p.ID, envelope(op, "null", string(row)))
}

// remove leaves out the event or its tombstone at times, as compaction and tombstones.on.delete do.
func (c *connector) remove(id int64) {
	delete(c.rows, fmt.Sprint(id))
	missing := c.IntN(4)
	if missing != 0 {
		c.write(id, envelope("d", fmt.Sprintf(`{"id":%d,"name":"","category_id":null,"price":null}`, id), "null"))
	}
	if missing != 1 {
		c.write(id, "")
	}
}

func (c *connector) change() {
	id, otherID := c.Int64N(12), c.Int64N(12)
	p, exists := c.rows[fmt.Sprint(id)]
	_, taken := c.rows[fmt.Sprint(otherID)]
	switch choice := c.IntN(4); {
	case !exists:
		c.put("c", product{id, "new", new(c.Int64N(3)), float64(c.IntN(1000))})
	case choice == 0:
		c.remove(id)
	case choice == 1 && !taken: // a changed primary key
		c.remove(id)
		p.ID = otherID
		c.put("c", p)
	default:
		p.Price++
		c.put("u", p)
	}
	c.hasSchemas = c.hasSchemas != (c.IntN(20) == 0)
}

func TestTheTableEqualsTheDatabases(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			c := connector{Rand: rand.New(rand.NewPCG(seed, 0)), rows: map[string]product{}, hasSchemas: seed%2 == 0, at: time.Unix(1.5e9, 0)}
			for id := range int64(8) {
				c.put("r", product{ID: id, Name: "old"})
			}
			for range 80 {
				c.change()
			}
			tt, half := gokatest.New(t, gokatest.WithPartitions(3), gokatest.WithShuffledDelivery(seed)), len(c.messages)/2
			tt.Send(c.messages[:half]...)
			copier(tt, flow.NewApp("app")).SendAndCrash(c.messages[half:]...)
			equal(t, "the rows", gokatest.Values(tt, copied), c.rows)
		})
	}
}

func TestTheBestProductsOfEachCategoryFollowTheDatabase(t *testing.T) {
	t.Parallel()
	type category struct{ Name string }
	type offer struct {
		Category, Name string
		Price          float64
	}
	categories := goka.NewStream("shop.public.categories", debezium.JSON[category]())
	app, tt := flow.NewApp("app"), gokatest.New(t)
	offers := flow.JoinForeign("offers", flow.FromChanges(app, products, debezium.Rows[product]()), flow.FromChanges(app, categories, debezium.Rows[category]()),
		func(_ string, p product) string { return debezium.Key(p.Category) },
		func(p product, c category) offer { return offer{c.Name, p.Name, p.Price} }, codec.JSON[offer]())
	best := flow.Top("best", offers, func(_ string, o offer) string { return o.Category }, 2, flow.Highest(func(o offer) float64 { return o.Price }))
	gokatest.StartApp(tt, app)
	names := func() (names []string) {
		for _, leader := range gokatest.Values(tt, best.Topic())["tools"] {
			names = append(names, leader.Value.Name)
		}
		return names
	}

	tt.Send(categories.Message(`{"id":7}`, debezium.Event[category]{Op: "r", After: &category{"tools"}}))
	for id, name := range []string{"nail", "saw", "drill"} {
		tt.Send(products.Message(fmt.Sprintf(`{"id":%d}`, id), debezium.Event[product]{Op: "c", After: &product{int64(id), name, new(int64(7)), float64(id)}}))
	}
	equal(t, "the best", names(), []string{"drill", "saw"})
	tt.Send(raw(`{"id":2}`, envelope("d", "null", "null")), raw(`{"id":2}`, ""))
	equal(t, "the best after a deletion", names(), []string{"saw", "nail"})
}

func TestWhatNamesNoWholeRowIsRefusedByName(t *testing.T) {
	t.Parallel()
	const key, row = `{"id":1}`, `{"id":1,"name":"saw"}`
	for want, m := range map[string]goka.Message{
		"the table was truncated":       raw("", envelope("t", "null", "null")),
		`the operation "m" is not`:      raw(`{"prefix":"p"}`, `{"op":"m","message":{"prefix":"p","content":"YQ=="}}`),
		`no row in "after"`:             raw(key, envelope("u", row, "null")),
		"ExtractNewRecordState":         raw(key, row),
		`has no "op"`:                   raw(key, withSchema(`{`+rowSchema+`}`, row)),
		"no change event in JSON":       raw(key, "\x00\x00\x00\x00\x01\x02"),
		"needs a primary key":           raw("", envelope("c", "null", row)),
		"give the source DecodeKeys":    raw("Struct{id=1}", envelope("c", "null", row)),
		`its column "id" is null`:       raw(`{"id":null}`, envelope("c", "null", row)),
		"it has no columns":             raw(`{}`, envelope("c", "null", row)),
		"decimal.handling.mode":         raw(key, envelope("c", "null", `{"id":1,"price":"B88="}`)),
		`the decimal "price"`:           raw(key, withSchema(valueSchema, envelope("c", "null", `{"id":1,"price":"?"}`))),
		"the field Name has the placeh": raw(key, envelope("u", "null", `{"id":1,"name":"__debezium_unavailable_value"}`)),
	} {
		if err := copier(gokatest.New(t), flow.NewApp("app")).Try(m); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestATruncateCanBeSetAside(t *testing.T) {
	t.Parallel()
	dead := goka.NewStream("dead", codec.Bytes())
	tt := copier(gokatest.New(t), flow.NewApp("app").OnError(func(f goka.Failure) goka.Action {
		if errors.Is(f.Err, goka.ErrUndecodable) {
			return goka.DeadLetter(dead)
		}
		return goka.Stop()
	}, dead))
	tt.Send(raw(`{"id":1}`, envelope("c", "null", `{"id":1,"notes":"__debezium_unavailable_value"}`)), raw("", envelope("t", "null", "null")))
	equal(t, "the rows", gokatest.Values(tt, copied), map[string]product{"1": {ID: 1}})
	equal(t, "the dead letters", len(gokatest.Records(tt, dead)), 1)

	tt.Send(raw(`{"id":1}`, `{"schema":null,"payload":null}`))
	equal(t, "the rows after an older converter's tombstone", len(gokatest.Values(tt, copied)), 0)
}

func TestAValueThatWasNotLoggedIsFoundInAnyKindOfField(t *testing.T) {
	t.Parallel()
	type document struct {
		Text   *string
		Bytes  []byte
		Tags   []string
		Raw    json.RawMessage
		Hstore map[string]string
		At     time.Time
	}
	const placeholder = `"__debezium_unavailable_value"`
	for field, value := range map[string]string{
		"Text": placeholder, "Bytes": `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`, "Tags": "[" + placeholder + "]",
		"Raw": placeholder, "Hstore": "{" + placeholder + ":" + placeholder + "}",
	} {
		e, err := debezium.JSON[document]().Decode([]byte(envelope("u", "null", fmt.Sprintf(`{%q:%s}`, field, value))))
		if err == nil {
			_, err = debezium.Rows[document]().Row(e)
		}
		if err == nil || !strings.Contains(err.Error(), "the field "+field+" has") {
			t.Errorf("%s: got %v", field, err)
		}
	}
	_, err := debezium.Rows[document]().Row(debezium.Event[document]{Op: "c", After: &document{At: time.Now()}})
	equal(t, "the error for a whole row", err, nil)
}

func decimalField(scale int) string {
	return fmt.Sprintf(`"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"%d"}`, scale)
}

const variableField = `"type":"struct","fields":[{"type":"int32","field":"scale"},{"type":"bytes","field":"value"}],"name":"io.debezium.data.VariableScaleDecimal"`

func TestDecimalsWithASchemaAreNumbers(t *testing.T) {
	t.Parallel()
	events := debezium.JSON[map[string]json.RawMessage]()
	for _, c := range []struct{ field, value, want string }{
		{decimalField(2), `"B88="`, "19.99"},
		{decimalField(2), `"+DE="`, "-19.99"},
		{decimalField(4), `"BQ=="`, "0.0005"},
		{decimalField(2), `"A+g="`, "10"},
		{decimalField(0), `"AIA="`, "128"},
		{decimalField(-2), `"/w=="`, "-100"},
		{decimalField(-2), `"AA=="`, "0"},
		{decimalField(1), `"AQAAAAAAAAAA"`, "1844674407370955161.6"},
		{decimalField(2), `19.99`, "19.99"},
		{decimalField(2), `null`, "null"},
		{variableField, `{"scale":1,"value":"Dw=="}`, "1.5"},
		{`"type":"array","items":{` + decimalField(1) + `}`, `["Dw==",null]`, "[1.5,null]"},
		{`"type":"bytes"`, `"Dw=="`, `"Dw=="`},
	} {
		schema := `{"type":"struct","fields":[{"type":"struct","fields":[{` + c.field + `,"field":"n"}],"field":"after"}]}`
		e, err := events.Decode([]byte(withSchema(schema, envelope("c", "null", `{"n":`+c.value+`}`))))
		equal(t, "the error", err, nil)
		equal(t, c.value, string((*e.After)["n"]), c.want)
	}
}

func priceOf[T any](value string) (price T, _ error) {
	e, err := debezium.JSON[struct{ Price T }]().Decode([]byte(envelope("c", "null", `{"price":`+value+`}`)))
	if err != nil {
		return price, err
	}
	return e.After.Price, nil
}

func TestADecimalWithoutASchemaFitsItsFieldOrIsExplained(t *testing.T) {
	t.Parallel()
	const asBytes, asVariable, asString, asDouble = `"B88="`, `{"scale":2,"value":"B88="}`, `"19.99"`, `19.99`
	for _, value := range []string{asBytes, asVariable, asString, asDouble} {
		number, numberErr := priceOf[json.Number](value)
		_, floatErr := priceOf[float64](value)
		equal(t, value+" fits a json.Number", number == "19.99", value == asString || value == asDouble)
		equal(t, value+" fits a float64", floatErr == nil, value == asDouble)
		for _, err := range []error{numberErr, floatErr} {
			if err != nil && !strings.Contains(err.Error(), "decimal.handling.mode=string, the field must be a json.Number") {
				t.Errorf("%s: got %v", value, err)
			}
		}
	}
}

func TestKeysAreSpelledAsKeyDoes(t *testing.T) {
	t.Parallel()
	got, want := map[string]string{}, map[string]string{
		`{"id":7}`:                                 "7",
		"\t{ \"id\" : 9007199254740993 }\r\n":      debezium.Key(int64(9007199254740993)),
		withSchema(keySchema, `{"id":7}`):          debezium.Key(new(7)),
		withSchema(`{"type":"int32"}`, `7`):        "7",
		`"a/b"`:                                    debezium.Key("a/b"),
		`{"id":8}`:                                 debezium.Key(big.NewInt(8)),
		`{"id":9}`:                                 debezium.Key(*big.NewInt(9)),
		`{"month":3}`:                              debezium.Key(time.March),
		`{"at":"2020-01-02T03:04:05Z"}`:            debezium.Key(time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)),
		`{"order":7,"line":2}`:                     "7/2",
		`{"a":"x/","b":"y"}`:                       `x\//y`,
		`{"a":"x","b":"/y"}`:                       debezium.Key("x", "/y"),
		`{"id":"AQI="}`:                            debezium.Key([]byte{1, 2}),
		`{"schema":"public","payload":"\u00e9"}`:   "public/é",
		`{"id":10000000000000000000000,"ok":true}`: debezium.Key(1e22, true),
		withSchema(`{"fields":[{`+variableField+`,"field":"ID"}]}`, `{"ID":{"scale":0,"value":"Bw=="}}`): "7",
	}
	for key := range want {
		var err error
		got[key], err = debezium.Rows[product]().Key([]byte(key))
		equal(t, "the error for "+key, err, nil)
	}
	equal(t, "the keys", got, want)
	equal(t, "a foreign key with a null", debezium.Key(7, (*int)(nil)), "")
	equal(t, "one with null bytes", debezium.Key(7, []byte(nil)), "")
}

func FuzzEventsAndKeys(f *testing.F) {
	for _, seed := range []string{
		withSchema(valueSchema, envelope("c", "null", `{"price":"B88="}`)), withSchema(keySchema, `{"id":7}`), withSchema(`{"fields":[null]}`, `{"op":"c"}`),
		withSchema(`{`+decimalField(1<<30)+`}`, `"AQ=="`), withSchema("null", "null"), "null", "", " ", "[]",
	} {
		f.Add([]byte(seed))
	}
	events, rows := debezium.JSON[product](), debezium.Rows[product]()
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = rows.Key(data) // it must not panic
		if e, err := events.Decode(data); err == nil {
			encoded, _ := events.Encode(e)
			again, err := events.Decode(encoded)
			equal(t, "the error", err, nil)
			equal(t, "the event", again, e)
		}
	})
}
