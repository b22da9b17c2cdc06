package web_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/web"
)

// A shard is an instance that answers over TLS with its name, and with what it was asked.
type shard struct {
	*httptest.Server
	processor *goka.Processor
	requests  atomic.Int64
	replaced  atomic.Bool // by another program at its address
}

func startShard(t *testing.T, c *kafkatest.Cluster, name string, g *goka.Graph[string], table goka.Table[string]) *shard {
	mux := http.NewServeMux()
	s := new(shard)
	s.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.requests.Add(1); s.replaced.Load() {
			http.NotFound(w, r)
		} else {
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(s.Close)
	s.processor = run(t, c.Brokers, g, goka.WithAdvertise(s.Listener.Addr().String()), goka.WithStateDir(t.TempDir()))
	router := web.NewRouter(s.processor, table, func(r *http.Request) string { return r.URL.Query().Get("key") }, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprint(w, name, " ", r.Method, " ", r.URL.EscapedPath(), " ", string(body))
	}))
	router.Transport = s.Client().Transport
	mux.Handle("/api/", http.StripPrefix("/api", router))
	return s
}

func (s *shard) ask(t *testing.T, key string, header http.Header) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, s.URL+"/api/a%2Fb?key="+key, strings.NewReader("body"))
	kafkatest.Must(t, err)
	request.Header = header
	response, err := s.Client().Do(request)
	kafkatest.Must(t, err)
	body, err := io.ReadAll(response.Body)
	kafkatest.Must(t, err, response.Body.Close())
	return fmt.Sprint(response.StatusCode, " ", response.Header.Get("Retry-After"), " ", string(body))
}

func TestARequestMakesOneHopToItsKeysOwner(t *testing.T) {
	t.Parallel()
	c := kafkatest.New(t)
	in, table := goka.NewStream(c.Create(c.Name("in"), 2), codec.String()), goka.NewTable(c.Name("table"), codec.String())
	g := goka.Define(c.Name("group"), table).Input(goka.On(in, func(*goka.Context[string], string) error { return nil }))
	ann, bob := startShard(t, c, "ann", g, table), startShard(t, c, "bob", g, table)
	bobsKey := ""
	kafkatest.Eventually(t, "each has a key", func() bool {
		owned := map[string]string{}
		for _, key := range strings.Split("abcdefgh", "") {
			owned[ann.ask(t, key, nil)] = key
		}
		bobsKey = owned["200  bob PUT /a%2Fb body"]
		return len(owned) == 2 && bobsKey != "" && owned["200  ann PUT /a%2Fb body"] != ""
	})

	before := bob.requests.Load()
	wantAll(t, ann.ask(t, bobsKey, http.Header{"Goka-Forwarded": {table.Name()}}), "503 1 ")
	if bob.requests.Load() != before {
		t.Error("a request was forwarded twice")
	}
	bob.replaced.Store(true)
	wantAll(t, ann.ask(t, bobsKey, nil), "503 1 ", "404 Not Found, but not from this table's router")
	bob.Close()
	wantAll(t, ann.ask(t, bobsKey, nil), "503 1 ", "refused")
}
