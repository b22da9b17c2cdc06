package registry

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/avrov2"

	"github.com/goka/goka/codec"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func serve(t testing.TB, handler http.HandlerFunc) (address string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// registryOf answers with one schema for every id, and another for every reference.
func registryOf(schema, referenced schemaregistry.SchemaInfo) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer := schemaregistry.SchemaMetadata{ID: 7, SchemaInfo: schema}
		if strings.Contains(r.URL.Path, "associations") {
			_, _ = io.WriteString(w, "[]")
			return
		}
		if strings.Contains(r.URL.Path, "referenced") {
			answer.SchemaInfo = referenced
		}
		_ = json.NewEncoder(w).Encode(&answer)
	}
}

var references = []schemaregistry.Reference{{Name: "part", Subject: "referenced", Version: 1}}

func clientOf(t testing.TB, config *schemaregistry.Config) schemaregistry.Client {
	config.MaxRetries = 0
	client, err := schemaregistry.NewClient(config)
	must(t, err)
	return client
}

func avroCodec[T any](t testing.TB, config *schemaregistry.Config) codec.Codec[T] {
	client := clientOf(t, config)
	s, sErr := avrov2.NewSerializer(client, serde.ValueSerde, avrov2.NewSerializerConfig())
	d, dErr := avrov2.NewDeserializer(client, serde.ValueSerde, avrov2.NewDeserializerConfig())
	must(t, sErr, dErr)
	return New[T]("orders", s, d)
}

// framed returns schema id 7 and some numbers, as Avro and message indexes encode them.
func framed(numbers ...int64) []byte {
	data := []byte{0, 0, 0, 0, 7}
	for _, n := range numbers {
		data = binary.AppendVarint(data, n)
	}
	return data
}

// wantRefused wants the bytes to be blamed, and not the registry.
func wantRefused[T any](t *testing.T, c codec.Codec[T], data []byte, reason string) {
	t.Helper()
	defer func() {
		if p := recover(); p != nil {
			t.Errorf("%.40q panics: %v", data, p)
		}
	}()
	_, err := c.Decode(data)
	if err == nil || errors.Is(err, codec.ErrUnavailable) || !strings.Contains(err.Error(), reason) {
		t.Errorf("%.40q gives %.200v, want an error with %q", data, err, reason)
	}
}
