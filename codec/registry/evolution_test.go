package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/avrov2"

	"github.com/goka/goka/codec"
)

// A sale has some fields of a record that is named otherwise. Its coupon came with a later version.
type sale struct {
	ID     int64 `avro:"id"`
	Cents  int64 `avro:"cents"`
	Coupon int64 `avro:"coupon"`
}

// subjectOf answers with one schema for every id, and has some versions under the subject of the topic.
func subjectOf(written string, versions ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		schema := schemaregistry.SchemaInfo{Schema: written}
		number, err := strconv.Atoi(path.Base(r.URL.Path))
		switch {
		case !strings.HasPrefix(r.URL.Path, "/subjects/orders-value/versions"):
		case len(versions) == 0:
			http.Error(w, `{"error_code":40401,"message":"Subject not found"}`, http.StatusNotFound)
			return
		case err != nil:
			_ = json.NewEncoder(w).Encode([]int{1, 2, 3}[:len(versions)])
			return
		default:
			schema.Schema = versions[number-1]
		}
		registryOf(schema, schema)(w, r)
	}
}

func TestTheOnlyTypeOfATopicIsReadAsItGainsAndLosesFields(t *testing.T) {
	t.Parallel()
	sales := func(registry http.HandlerFunc) codec.Codec[sale] {
		return avroCodec[sale](t, schemaregistry.NewConfig(serve(t, registry)))
	}
	first, second := recordOf("OrderPlaced", "id", "cents", "shop"), recordOf("OrderPlaced", "id", "cents", "coupon")
	refund, login := recordOf("Refund", "id", "cents", "reason"), recordOf("Login", "id", "device", "place")
	data := framed(1, 5, 9)
	wantDecoded(t, sales(subjectOf(first, first, second)), data, "{1 5 0}")
	wantDecoded(t, sales(subjectOf(first, first)), data, "{1 5 0}") // the reader is deployed before the writer

	wantRefused(t, sales(subjectOf(refund, first, second)), data, anotherType)
	wantRefused(t, sales(subjectOf(refund, first, refund)), data, anotherType)
	wantRefused(t, sales(subjectOf(refund)), data, anotherType)
	wantRefused(t, sales(subjectOf(login, login)), data, anotherType)

	var failed atomic.Bool
	c := sales(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/versions") && !failed.Swap(true) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		subjectOf(first, first)(w, r)
	})
	if _, err := c.Decode(data); !errors.Is(err, codec.ErrUnavailable) {
		t.Errorf("an outage gives %v", err)
	}
	wantDecoded(t, c, data, "{1 5 0}")
}

// taggedDeserializer stands for that of serde/avro, which names a struct's fields by their tags for JSON.
type taggedDeserializer struct{ *avrov2.Deserializer }

func (d taggedDeserializer) DeserializeInto(topic string, data []byte, message any) error {
	var fields map[string]any
	err := d.Deserializer.DeserializeInto(topic, data, &fields)
	return errors.Join(err, json.Unmarshal(fmt.Appendf(nil, `{"order_id":%d}`, fields["order_id"]), message))
}

func TestAvroIsReadIntoAStructWithTagsForJSON(t *testing.T) {
	t.Parallel()
	type placed struct {
		ID int64 `json:"order_id"`
	}
	codecOf := func(schema string) codec.Codec[placed] {
		d, err := avrov2.NewDeserializer(clientWith(t, "", schema), serde.ValueSerde, avrov2.NewDeserializerConfig())
		must(t, err)
		return New[placed]("orders", nil, taggedDeserializer{d})
	}
	wantDecoded(t, codecOf(recordOf("OrderPlaced", "order_id")), framed(5), "{5}")
	wantRefused(t, codecOf(recordOf("Refund", "refunded")), framed(5), anotherType)
}
