package registry

import (
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"strings"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/avrov2"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/protobuf"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/goka/goka/codec"
)

const anotherType = "of another type"

type payment struct {
	ID    int64 `avro:"id" json:"id"`
	Cents int64 `avro:"cents" json:"cents"`
	Seen  bool
}

func clientWith(t *testing.T, format, schema string) schemaregistry.Client {
	info := schemaregistry.SchemaInfo{SchemaType: format, Schema: schema}
	return clientOf(t, schemaregistry.NewConfig(serve(t, registryOf(info, info))))
}

// recordOf has only fields of type long.
func recordOf(name string, fields ...string) string {
	for i, field := range fields {
		fields[i] = fmt.Sprintf(`{"name":%q,"type":"long"}`, field)
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func wantDecoded[T any](t *testing.T, c codec.Codec[T], data []byte, want string) {
	t.Helper()
	if got, err := c.Decode(data); err != nil || fmt.Sprint(got) != want {
		t.Errorf("%q gives %v, %v, want %s", data, got, err, want)
	}
}

func TestAvroOfAnotherTypeIsUndecodable(t *testing.T) {
	t.Parallel()
	wantRefused(t, avroOf[payment](t, recordOf("Refund", "refunded")), framed(5), anotherType)
	wantRefused(t, avroOf[*payment](t, recordOf("Refund", "id", "refunded")), framed(1, 5), "written as Refund{id, refunded}")

	wantDecoded(t, avroOf[payment](t, recordOf("shop.Payment", "id", "former")), framed(1, 5), "{1 0 false}")
	wantDecoded(t, avroOf[payment](t, recordOf("Charge", "id", "cents", "added")), framed(1, 5, 9), "{1 5 false}")
	wantDecoded(t, avroOf[payment](t, recordOf("Charge", "cents")), framed(5), "{0 5 false}")
	wantDecoded(t, avroOf[map[string]any](t, recordOf("Refund", "refunded")), framed(5), "map[refunded:5]")
}

func TestProtobufOfAnotherTypeIsUndecodable(t *testing.T) {
	t.Parallel()
	d, err := protobuf.NewDeserializer(clientWith(t, "PROTOBUF", `syntax = "proto3"; package google.protobuf;
		message Int64Value { int64 value = 1; message Span { int64 seconds = 1; int32 nanos = 2; bool added = 3; } }
		message Duration { int64 former_name = 1; }
		message Label { string seconds = 1; int32 nanos = 2; }`), serde.ValueSerde, protobuf.NewDeserializerConfig())
	must(t, err)
	c := New[*durationpb.Duration]("orders", nil, d)
	message := func(indexes ...int64) []byte { return append(framed(indexes...), 0x08, 0xf4, 0x03) }
	wantRefused(t, c, message(0), "written as google.protobuf.Int64Value{int64 value = 1}")
	wantRefused(t, c, message(1, 2), anotherType)
	wantRefused(t, c, message(1, 3), "out of range")
	for _, ours := range [][]byte{message(1, 1), message(2, 0, 0)} {
		if got, err := c.Decode(ours); err != nil || got.GetSeconds() != 500 {
			t.Errorf("%q gives %v, %v", ours, got, err)
		}
	}
}

// jsonDeserializer does what the one for JSON Schema does without validation.
type jsonDeserializer struct{ *avrov2.Deserializer }

func (jsonDeserializer) DeserializeInto(_ string, data []byte, message any) error {
	return json.Unmarshal(data[len(framed()):], message)
}

func TestJSONOfAnotherTypeIsUndecodable(t *testing.T) {
	t.Parallel()
	jsonOf := func(schema string) codec.Codec[payment] {
		d, err := avrov2.NewDeserializer(clientWith(t, "JSON", schema), serde.ValueSerde, avrov2.NewDeserializerConfig())
		must(t, err)
		return New[payment]("orders", nil, jsonDeserializer{d})
	}
	data := append(framed(), `{"id":1}`...)
	wantRefused(t, jsonOf(`{"$ref":"#/$defs/Refund","$defs":{"Refund":{"properties":{"id":{},"refunded":{}}}}}`), data, anotherType)
	wantRefused(t, jsonOf(`{"properties":{"refunded":true}}`), data, anotherType)
	for _, ours := range []string{`true`, `{"type":"object"}`, `{"properties":{"id":{},"former":{}}}`, `{"title":"Payment","properties":{"former":{}}}`} {
		wantDecoded(t, jsonOf(ours), data, "{1 0 false}")
	}
}

func TestAnEncodingWithoutASchemaIDIsRefused(t *testing.T) {
	t.Parallel()
	type stamp struct {
		A int64  `avro:"a"`
		B string `avro:"b"`
	}
	const schema = `{"type":"record","name":"stamp","fields":[{"name":"a","type":"long"},{"name":"b","type":"string"}]}`
	client := clientWith(t, "", schema)
	s, sErr := avrov2.NewSerializer(client, serde.ValueSerde, avrov2.NewSerializerConfig())
	d, dErr := avrov2.NewDeserializer(client, serde.ValueSerde, avrov2.NewDeserializerConfig())
	must(t, sErr, dErr)
	wrapped := struct{ Serializer }{s}
	_, err := New[stamp]("orders", wrapped, d).Encode(stamp{})
	must(t, err)

	s.SchemaIDSerializer = func(topic string, kind serde.Type, payload []byte, id serde.SchemaID) ([]kafka.Header, []byte, error) {
		id.GUID[0] = 1 // which this registry does not give
		return serde.HeaderSchemaIDSerializer(topic, kind, payload, id)
	}
	for serializer, value := range map[Serializer]stamp{s: {0, "begins as an id does"}, wrapped: {5, "does not"}} {
		if data, err := New[stamp]("orders", serializer, d).Encode(value); err == nil || !strings.Contains(err.Error(), "no schema id") {
			t.Errorf("got %q, %v", data, err)
		}
	}
}

func TestARegistryCodecSaysThatANewerVersionWroteTheValue(t *testing.T) {
	t.Parallel()
	wantRefused(t, avroOf[int64](t, `"long"`), []byte("\x00goka/v2 1"), "a newer version")
}

// These are the kinds of input in CVE-2026-46384 and CVE-2026-46385, which the deserializer of this test does not withstand.
func TestAvroSizesThatOverflowOrNeverEndAreRefused(t *testing.T) {
	t.Parallel()
	const wraps = 1<<32 + 1 // to 1 in 32 bits
	for fieldType, bodies := range map[string][][]int64{
		`{"type":"array","items":"long"}`: {{math.MaxInt64}, {math.MinInt64, 0}, {1, 7, math.MaxInt64}, {-1, math.MaxInt64, 7, 0}, {wraps, 7, 0}},
		`{"type":"array","items":"null"}`: {{math.MaxInt64, 0}, {math.MinInt64, 0, 0}, {maxEmptyItems, maxEmptyItems, 0}},
		`{"type":"map","values":"null"}`:  {{math.MaxInt64}, {math.MinInt64, 0}, {1, 0, math.MaxInt64}, {1, math.MaxInt64}},
		`"bytes"`:                         {{math.MaxInt64}, {math.MinInt64}, {wraps, 7}},
		`"string"`:                        {{math.MaxInt64}, {-1}, {wraps, 7}},
		`["null","long"]`:                 {{wraps, 7}, {math.MinInt64}},
	} {
		schema := `{"type":"record","name":"payment","fields":[{"name":"other","type":` + fieldType + `}]}`
		decoded, skipped := avroOf[map[string]any](t, schema), avroOf[payment](t, schema)
		for _, body := range bodies {
			wantRefused(t, decoded, framed(body...), "does not fit its Avro schema")
			wantRefused(t, skipped, framed(body...), "does not fit its Avro schema")
		}
	}
}

func TestAvroSchemasAsOtherToolsWriteThemAreRead(t *testing.T) {
	t.Parallel()
	for field, body := range map[string][]int64{
		`"type":{"type":"long","logicalType":"unheard-of","connect.name":"x"}`:                                           {7},
		`"type":{"type":"bytes","logicalType":"decimal","precision":0}`:                                                  {0},
		`"type":{"type":"bytes","logicalType":"decimal","precision":2,"scale":5}`:                                        {0},
		`"type":{"type":"fixed","name":"f","size":1,"logicalType":"decimal","precision":30}`:                             {0},
		`"type":{"type":"string","logicalType":"date","avro.java.string":"String"}`:                                      {0},
		`"type":["null","long"],"default":null,"order":"ignore"`:                                                         {0},
		`"type":"long","default":1.5`:                                                                                    {0},
		`"type":["null",{"type":"record","name":"part","namespace":"a","fields":[{"name":"p","type":["null","part"]}]}]`: {1, 1, 0},
		`"type":["null",{"type":"record","name":"part","fields":[{"name":"p","type":["null","payment","part"]}]}]`:       {1, 2, 0},
	} {
		c := avroOf[payment](t, `{"type":"record","name":"payment","namespace":"shop","fields":[{"name":"id","type":"long"},{"name":"other",`+field+`}]}`)
		if _, err := c.Decode(framed(append([]int64{1}, body...)...)); err != nil {
			t.Errorf("%s: %v", field, err)
		}
	}
}

func TestThePackageLinksNoArchivedAvroLibrary(t *testing.T) {
	t.Parallel()
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(linked), "schemaregistry") || strings.Contains(string(linked), "hamba") {
		t.Errorf("links hamba/avro, or cannot tell: %v", err)
	}
}
