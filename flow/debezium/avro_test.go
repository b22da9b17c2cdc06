package debezium_test

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/avrov2"

	"github.com/goka/goka"
	"github.com/goka/goka/codec/registry"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/flow/debezium"
	"github.com/goka/goka/gokatest"
)

const (
	avroKey      = `{"type":"record","name":"Key","namespace":"shop.public.products","fields":[{"name":"id","type":"long"}]}`
	avroEnvelope = `{"type":"record","name":"Envelope","namespace":"shop.public.products","fields":[
		{"name":"before","type":["null",{"type":"record","name":"Value","fields":[
			{"name":"id","type":"long"},{"name":"name","type":"string"},{"name":"category_id","type":["null","long"],"default":null}]}],"default":null},
		{"name":"after","type":["null","Value"],"default":null},
		{"name":"source","type":{"type":"record","name":"Source","namespace":"io.debezium.connector.postgresql","fields":[{"name":"db","type":"string"}]}},
		{"name":"op","type":"string"},{"name":"ts_ms","type":["null","long"],"default":null}]}`
)

func TestEventsAndKeysInAvroAreReadThroughARegistry(t *testing.T) {
	t.Parallel()
	must := func(err error) { t.Helper(); equal(t, "the error", err, nil) }
	client, err := schemaregistry.NewClient(schemaregistry.NewConfig("mock://"))
	must(err)
	setUp := func(kind serde.Type, part, schema string) (frame string, _ registry.Deserializer) {
		id, err := client.Register(products.Name()+part, schemaregistry.SchemaInfo{Schema: schema}, false)
		must(err)
		d, err := avrov2.NewDeserializer(client, kind, avrov2.NewDeserializerConfig())
		must(err)
		return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(id))), d
	}
	keyFrame, keys := setUp(serde.KeySerde, "-key", avroKey)
	valueFrame, values := setUp(serde.ValueSerde, "-value", avroEnvelope)

	type key struct {
		ID int64 `avro:"id"`
	}
	app, tt := flow.NewApp("app"), gokatest.New(t)
	changes := goka.NewStream(products.Name(), registry.New[debezium.Event[product]](products.Name(), nil, values))
	flow.FromChanges(app, changes, debezium.Rows[product](),
		flow.DecodeKeys(registry.New[key](products.Name(), nil, keys), func(k key) string { return debezium.Key(k.ID) })).Store("products").To(copied)
	gokatest.StartApp(tt, app)

	// Avro writes small numbers and lengths doubled. A union begins with the number of its branch.
	const null, row, rest = "\x00", "\x02\x0e\x06saw\x02\x06", "\x08shop\x02%s\x00"
	tt.Send(raw(keyFrame+"\x0e", valueFrame+null+row+fmt.Sprintf(rest, "r")))
	equal(t, "the rows", gokatest.Values(tt, copied), map[string]product{"7": {ID: 7, Name: "saw", Category: new(int64(3))}})
	tt.Send(raw(keyFrame+"\x0e", valueFrame+row+null+fmt.Sprintf(rest, "d")))
	equal(t, "the rows after a deletion", len(gokatest.Values(tt, copied)), 0)
}
