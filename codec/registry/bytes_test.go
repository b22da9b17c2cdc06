package registry

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/avrov2"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/protobuf"
	"github.com/twmb/avro"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/gokatest"
)

// falseCount would claim 32 MB if it were believed. A timestamp in its place claims terabytes.
const falseCount = 4 << 20

func protobufCodec(t *testing.T) codec.Codec[*wrapperspb.StringValue] {
	schema := schemaregistry.SchemaInfo{SchemaType: "PROTOBUF", Schema: `syntax = "proto3"; message StringValue { string value = 1; }`}
	client := clientOf(t, schemaregistry.NewConfig(serve(t, registryOf(schema, schema))))
	s, sErr := protobuf.NewSerializer(client, serde.ValueSerde, protobuf.NewSerializerConfig())
	d, dErr := protobuf.NewDeserializer(client, serde.ValueSerde, protobuf.NewDeserializerConfig())
	must(t, sErr, dErr)
	return New[*wrapperspb.StringValue]("orders", s, d)
}

func avroOf[T any](t testing.TB, schema string) codec.Codec[T] {
	info := schemaregistry.SchemaInfo{Schema: schema}
	return avroCodec[T](t, schemaregistry.NewConfig(serve(t, registryOf(info, info))))
}

func TestAFrameThatIsCutShortIsRefused(t *testing.T) {
	t.Parallel()
	messages, numbers := protobufCodec(t), avroOf[int64](t, `"long"`)
	withGUID := bytes.Repeat([]byte{1}, 17)
	for _, whole := range [][]byte{framed(), withGUID} {
		for size := range len(whole) + 1 {
			wantRefused(t, messages, slices.Clip(whole[:size]), "")
			wantRefused(t, numbers, slices.Clip(whole[:size]), "")
		}
	}
}

func TestProtobufDoesNotBelieveACountOfMessageIndexes(t *testing.T) {
	t.Parallel()
	c := protobufCodec(t)
	wantRefused(t, c, framed(falseCount), "4194304 message indexes")
	for _, indexes := range [][]byte{framed(0), framed(1, 0)} {
		valid := slices.Concat(indexes, []byte("\x0a\x03tea"))
		if back, err := c.Decode(valid); err != nil || back.GetValue() != "tea" {
			t.Errorf("%q gives %v, %v", valid, back, err)
		}
	}
}

func TestAvroBytesOnAProtobufInputAreUndecodable(t *testing.T) {
	t.Parallel()
	in := goka.NewStream("orders", protobufCodec(t))
	tt := gokatest.New(t)
	gokatest.Start(tt, goka.Define("shop", goka.NewTable("shop-table", codec.Int64())).
		Input(goka.On(in, func(*goka.Context[int64], *wrapperspb.StringValue) error { return nil })))
	if err := tt.Try(gokatest.Raw(in, []byte("key"), framed(1<<60))); !errors.Is(err, goka.ErrUndecodable) {
		t.Errorf("got %v", err)
	}
}

type link struct {
	Next *link `avro:"next"`
}

func TestAvroThatDoesNotFitItsSchemaIsRefused(t *testing.T) {
	t.Parallel()
	const reason = "does not fit its Avro schema"
	longs := avroOf[[]int64](t, `{"type":"array","items":"long"}`)
	wantRefused(t, longs, framed(falseCount, 1), reason)
	wantRefused(t, longs, framed(-falseCount, 1, 1), reason)
	wantRefused(t, longs, framed(-1, 2, 1, 0), reason) // the block has one byte
	wantRefused(t, longs, framed(2, 1), reason)
	wantRefused(t, avroOf[[]struct{}](t, `{"type":"array","items":{"type":"record","name":"empty","fields":[]}}`), framed(falseCount, 0), reason)
	wantRefused(t, avroOf[map[string]int64](t, `{"type":"map","values":"long"}`), framed(falseCount), reason)
	wantRefused(t, avroOf[string](t, `"string"`), framed(100), reason)

	list := avroOf[link](t, `{"type":"record","name":"link","fields":[{"name":"next","type":["null","link"]}]}`)
	wantRefused(t, list, framed(2), reason)
	wantRefused(t, list, framed(append(slices.Repeat([]int64{1}, 20_000), 0)...), reason)
	_, err := list.Decode(framed(append(slices.Repeat([]int64{1}, 1000), 0)...))
	must(t, err)
}

func TestAvroIsCheckedAgainstReferencedSchemas(t *testing.T) {
	t.Parallel()
	whole := schemaregistry.SchemaInfo{Schema: `{"type":"array","items":"part"}`, References: references}
	part := schemaregistry.SchemaInfo{Schema: `{"type":"record","name":"part","fields":[{"name":"item","type":"string"}]}`}
	c := avroCodec[[]order](t, schemaregistry.NewConfig(serve(t, registryOf(whole, part))))
	wantRefused(t, c, framed(falseCount), "does not fit its Avro schema")
	_, err := c.Decode(framed(1, 0, 0))
	must(t, err)
}

func TestAvroBytesShareNoMemoryWithTheRecord(t *testing.T) {
	t.Parallel()
	data := append(framed(), "tea"...)
	back, err := avroOf[[]byte](t, `"bytes"`).Decode(data)
	clear(data)
	if err != nil || string(back) != "tea" {
		t.Errorf("got %q, %v", back, err)
	}
}

type panicky struct{}

func (panicky) DeserializeInto(string, []byte, any) error { panic("out of range") }

func TestADeserializersPanicIsAnError(t *testing.T) {
	t.Parallel()
	wantRefused(t, New[order]("orders", nil, panicky{}), framed(0), "out of range")
}

type everything struct {
	Flag   bool               `avro:"flag"`
	Small  int32              `avro:"small"`
	Large  int64              `avro:"large"`
	Single float32            `avro:"single"`
	Double float64            `avro:"double"`
	Raw    []byte             `avro:"raw"`
	Pair   [2]byte            `avro:"pair"`
	Suit   string             `avro:"suit"`
	Lists  map[string][]int64 `avro:"lists"`
	Next   *everything        `avro:"next"`
}

const everythingSchema = `{"type":"record","name":"everything","fields":[
	{"name":"flag","type":"boolean"}, {"name":"small","type":"int"}, {"name":"large","type":"long"},
	{"name":"single","type":"float"}, {"name":"double","type":"double"}, {"name":"raw","type":"bytes"},
	{"name":"pair","type":{"type":"fixed","name":"pair","size":2}},
	{"name":"suit","type":{"type":"enum","name":"suit","symbols":["clubs","hearts"]}},
	{"name":"lists","type":{"type":"map","values":{"type":"array","items":"long"}}},
	{"name":"next","type":["null","everything"]}]}`

// FuzzAvro starts from a value with every Avro type, in both kinds of block.
func FuzzAvro(f *testing.F) {
	c := avroOf[everything](f, everythingSchema)
	inner := everything{true, -1 << 31, -1 << 63, 1.5, 2.5, []byte("raw"), [2]byte{1, 2}, "hearts", map[string][]int64{"a": make([]int64, 250)}, nil}
	want := inner
	want.Next = &inner
	unsized, unsizedErr := avro.MustParse(everythingSchema).Encode(want)
	info := schemaregistry.SchemaInfo{Schema: everythingSchema}
	latest := avrov2.NewSerializerConfig()
	latest.AutoRegisterSchemas, latest.UseLatestVersion = false, true
	s, err := avrov2.NewSerializer(clientOf(f, schemaregistry.NewConfig(serve(f, registryOf(info, info)))), serde.ValueSerde, latest)
	must(f, unsizedErr, err)
	sized, err := s.Serialize("orders", &want)
	must(f, err)
	for _, body := range [][]byte{unsized, sized[len(framed()):]} {
		if back, err := c.Decode(append(framed(), body...)); err != nil || !reflect.DeepEqual(back, want) {
			f.Fatalf("got %v, %v", back, err)
		}
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if _, err := c.Decode(append(framed(), body...)); errors.Is(err, codec.ErrUnavailable) {
			t.Fatal(err)
		}
	})
}
