package registry

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"

	"github.com/goka/goka/codec"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type order struct {
	Item string `avro:"item"`
}

func TestOnlyAnOutageIsUnavailable(t *testing.T) {
	var status atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "associations") {
			_, _ = io.WriteString(w, "[]")
			return
		}
		w.WriteHeader(int(status.Load()))
		_, _ = io.WriteString(w, `{"id":7,"schema":"{\"type\":\"record\",\"name\":\"order\",\"fields\":[{\"name\":\"item\",\"type\":\"string\"}]}"}`)
	}))
	defer server.Close()

	status.Store(http.StatusOK)
	data, err := avroCodec[order](t, schemaregistry.NewConfig(server.URL)).Encode(order{"tea"})
	if err != nil || string(data) != "\x00\x00\x00\x00\x07\x06tea" {
		t.Fatalf("got %q, %v", data, err)
	}
	if back, err := avroCodec[*order](t, schemaregistry.NewConfig(server.URL)).Decode(data); err != nil || back.Item != "tea" {
		t.Fatalf("got %v, %v", back, err)
	}
	for code, want := range map[int32]bool{http.StatusServiceUnavailable: true, http.StatusUnauthorized: true, http.StatusNotFound: false} {
		status.Store(code)
		if _, err := avroCodec[order](t, schemaregistry.NewConfig(server.URL)).Decode(data); err == nil || errors.Is(err, codec.ErrUnavailable) != want {
			t.Errorf("status %d gives %v", code, err)
		}
	}
	server.Close()
	if _, err := avroCodec[order](t, schemaregistry.NewConfig(server.URL)).Decode(data); !errors.Is(err, codec.ErrUnavailable) {
		t.Errorf("a closed port gives %v", err)
	}
	if _, err := avroCodec[order](t, schemaregistry.NewConfig(server.URL)).Decode([]byte("garbage")); err == nil || errors.Is(err, codec.ErrUnavailable) {
		t.Errorf("garbage gives %v", err)
	}
}
