package registry

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"

	"github.com/goka/goka/codec"
)

func beginReply(w http.ResponseWriter) {
	w.Header().Set("Content-Length", "100")
	_, _ = io.WriteString(w, `{"sch`)
	w.(http.Flusher).Flush()
}

var faults = map[string]http.HandlerFunc{
	"503":        func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
	"empty":      func(http.ResponseWriter, *http.Request) {},
	"cut short":  func(w http.ResponseWriter, _ *http.Request) { beginReply(w) },
	"not JSON":   func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") },
	"never ends": func(w http.ResponseWriter, r *http.Request) { beginReply(w); <-r.Context().Done() },
}

func TestEveryFailedRequestIsAnOutageThatPasses(t *testing.T) {
	t.Parallel()
	decode := func(c codec.Codec[order]) error {
		_, err := c.Decode(framed(0))
		return err
	}
	encode := func(c codec.Codec[order]) error {
		_, err := c.Encode(order{"tea"})
		return err
	}
	for _, request := range []struct {
		name, path string
		call       func(codec.Codec[order]) error
	}{
		{"decode/token", "/token", decode},
		{"decode/subject", "/associations", decode},
		{"decode/schema", "/schemas", decode},
		{"decode/reference", "/subjects/referenced", decode},
		{"encode/token", "/token", encode},
		{"encode/subject", "/associations", encode},
		{"encode/schema", "/subjects", encode},
	} {
		for name, fault := range faults {
			if request.path == "/token" && name == "never ends" {
				continue // confluent's client has no timeout for a token
			}
			t.Run(request.name+"/"+name, func(t *testing.T) {
				t.Parallel()
				var fired atomic.Bool
				c := avroCodec[order](t, failingOnce(t, request.path, fault, &fired))
				if err := request.call(c); !errors.Is(err, codec.ErrUnavailable) || !fired.Load() {
					t.Errorf("got %v; the fault has fired: %t", err, fired.Load())
				}
				must(t, request.call(c))
			})
		}
	}
}

// failingOnce starts a registry with a token endpoint. The first request for a path gets the fault.
func failingOnce(t *testing.T, path string, fault http.HandlerFunc, fired *atomic.Bool) *schemaregistry.Config {
	schema := `{"type":"record","name":"order","fields":[{"name":"item","type":"string"}]}`
	healthy := registryOf(schemaregistry.SchemaInfo{Schema: schema, References: references}, schemaregistry.SchemaInfo{Schema: `"long"`})
	var tries atomic.Int32
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		failures := int32(1)
		if path == "/token" {
			failures = 2 // the client asks again, with its secret in another place
		}
		switch {
		case strings.HasPrefix(r.URL.Path, path) && tries.Add(1) <= failures:
			fired.Store(true)
			fault(w, r)
		case r.URL.Path == "/token":
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"access_token":"token","expires_in":3600}`)
		default:
			healthy(w, r)
		}
	})
	config := schemaregistry.NewConfig(address)
	config.RequestTimeoutMs = 2000
	config.BasicAuthCredentialsSource, config.BearerAuthCredentialsSource = "", "OAUTHBEARER"
	config.BearerAuthIssuerEndpointURL, config.BearerAuthLogicalCluster = address+"/token", "cluster"
	config.BearerAuthClientID, config.BearerAuthClientSecret = "client", "secret"
	return config
}

type failing struct{ err error }

func (f failing) DeserializeInto(string, []byte, any) error { return f.err }

func TestAMessageCannotPassForAnOutage(t *testing.T) {
	t.Parallel()
	_, badURL := url.Parse("%" + t.Name())
	for _, err := range []error{badURL, io.ErrUnexpectedEOF} {
		wantRefused(t, New[order]("orders", nil, failing{err}), framed(0), err.Error())
	}
	wantRefused(t, avroOf[int64](t, `"long"`), []byte{0, 0, 0, 0, 0, 0}, "unknown schema ID")
	wantRefused(t, avroOf[int64](t, "no schema"), framed(0), "")
}
