package web_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/metrics"
	"github.com/goka/goka/web"
)

var appKeys = strings.Split("abcdefgh", "")

// A site has an app of four tasks, which is sent one message for each key. Stage "chained" has no inbox, and stage "small" has two partitions.
type site struct {
	*kafkatest.Cluster
	t              *testing.T
	name           string
	app            *flow.App
	chained, small goka.Table[int64]
}

func newSite(t *testing.T) *site {
	t.Parallel()
	c := kafkatest.New(t)
	s, input := &site{Cluster: c, t: t, name: c.Name("app")}, c.Create(c.Name("in"), 4)
	s.app = flow.NewApp(s.name)
	chained := flow.Count("chained", flow.Count("first", flow.From(s.app, goka.NewStream(input, codec.String()))).Updates())
	s.chained, s.small = chained.Topic(), flow.Count("small", chained.Updates()).Topic()
	for _, part := range []string{"tasks", "first.in", "first.table", "chained.table", "small.in"} {
		c.Own(s.name + "." + part)
	}
	c.Create(c.Own(s.small.Name()), 2, "cleanup.policy=compact")
	for _, key := range appKeys {
		c.Produce(kafkatest.Keyed(input, 4, key, ""))
	}
	return s
}

// start runs an instance whose router answers with its address and a key's count, at each table's name.
func (s *site) start(options ...goka.Option) (p *goka.Processor, address string) {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	s.t.Cleanup(server.Close)
	address = server.Listener.Addr().String()
	p, err := flow.NewProcessor(s.Brokers, s.app, append(options, goka.WithAdvertise(address), goka.WithStateDir(s.t.TempDir()),
		goka.WithLogger(slog.New(slog.DiscardHandler)), goka.WithProperty("heartbeat.interval.ms", "100"))...)
	kafkatest.Must(s.t, err)
	keyOf := func(r *http.Request) string { return r.URL.RawQuery }
	for _, table := range []goka.Table[int64]{s.chained, s.small} {
		local, err := goka.Local(p, table)
		kafkatest.Must(s.t, err)
		mux.Handle("/"+table.Name(), web.NewRouter(p, table, keyOf, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			count, _, err := local.Get(keyOf(r))
			_, _ = fmt.Fprint(w, address, " ", count, " ", err)
		})))
	}
	ended := make(chan error, 1)
	go func() { ended <- p.Run(s.t.Context()) }()
	s.t.Cleanup(func() { kafkatest.Must(s.t, <-ended) })
	kafkatest.Must(s.t, p.WaitReady(s.t.Context()))
	return p, address
}

// awaitCounts asks one instance until all keys of a table have a count, and each of the owners has answered for some.
func (s *site) awaitCounts(asked string, table goka.Table[int64], count int, owners ...string) {
	s.t.Helper()
	kafkatest.Eventually(s.t, fmt.Sprint(owners, " have the count ", count, " in ", table.Name()), func() bool {
		answered := map[string]bool{}
		for _, key := range appKeys {
			_, answer := kafkatest.Ask(s.t, http.MethodGet, "http://"+asked+"/"+table.Name()+"?"+key, "")
			owner, rest, _ := strings.Cut(answer, " ")
			if answered[owner] = true; rest != fmt.Sprint(count, " <nil>") {
				return false
			}
		}
		return !slices.ContainsFunc(owners, func(owner string) bool { return !answered[owner] })
	})
}

func TestAChainedInletHasCountsAndNoOffsets(t *testing.T) {
	s := newSite(t)
	p, address := s.start()
	s.awaitCounts(address, s.small, 1)
	inlet := s.name + ".chained.in"

	inspector := web.NewInspector(p)
	report := strings.Join(strings.Fields(get(inspector, "/?format=json").Body.String()), "")
	wantAll(t, report, `"tone":"good"`, `"topic":"`+inlet+`","chained":true,"end":null,"fetched":null,"marked":null,"committed":null`,
		`"reads":["`+inlet+`"]`, `first.in":"direct_or_trip"`, `chained.in":"direct"`, `small.in":"trip"`)
	wantAll(t, get(web.Readyz(p), "/").Body.String(), "ok")

	collector, registry := metrics.NewCollector(), prometheus.NewPedanticRegistry()
	kafkatest.Must(t, registry.Register(collector), collector.Add("app", p))
	scrape := get(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), "/").Body.String()
	var handled int
	for line := range strings.Lines(scrape) {
		series, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		name, labels, _ := strings.Cut(series, "{")
		ofInlet := strings.Contains(labels, inlet)
		if strings.HasPrefix(value, "-") || ofInlet && !strings.HasSuffix(name, "_total") {
			t.Error("there is the series", line)
		}
		if ofInlet && name == "goka_messages_handled_total" {
			handled += int(value[0] - '0')
		}
	}
	if handled != len(appKeys) {
		t.Errorf("the inlet has counted %d messages in\n%s", handled, scrape)
	}
}

func TestAnAppsPatternsAreDrawnAlsoIfNothingMatches(t *testing.T) {
	s := newSite(t)
	out := goka.NewStream(s.Create(s.Name("out"), 1), codec.String())
	flow.From(s.app, goka.NewStreamPattern("none-.", codec.String()))
	flow.MapAsync("calls", flow.From(s.app, goka.NewStreamPattern(s.Create(s.Name("found"), 2)+"x?", codec.String())), 1,
		func(_ context.Context, _, value string) (string, error) { return value, nil }, codec.String()).
		ToPattern("out.*", func(_, _ string) goka.Stream[string] { return out })
	s.Own(s.name + ".calls.in")
	s.Own(s.name + ".calls.table")
	p, address := s.start()
	s.awaitCounts(address, s.small, 1)
	wantAll(t, browse(t, web.NewInspector(p), "/").text(), "none-.source pattern", s.Name("found"), "out.*output pattern", "Keeping up")
}

func TestTwoInstancesShareChainedAndSmallerStages(t *testing.T) {
	s := newSite(t)
	ann, anns := s.start(goka.WithStandby(time.Hour))
	s.awaitCounts(anns, s.small, 1)
	bob, bobs := s.start(goka.WithStandby(time.Hour)) // which is ready only if its warm-up ends
	s.awaitCounts(anns, s.chained, 1, anns, bobs)
	s.awaitCounts(bobs, s.small, 1)

	for _, table := range []goka.Table[int64]{s.chained, s.small} {
		var visited int64
		for _, p := range []*goka.Processor{ann, bob} {
			n, err := goka.Visit(t.Context(), p, table, func(ctx *goka.Context[int64]) error {
				ctx.SetValue(7)
				return nil
			})
			kafkatest.Must(t, err)
			visited += n
		}
		if visited != int64(len(appKeys)) {
			t.Errorf("%d keys of %s were visited", visited, table.Name())
		}
		s.awaitCounts(bobs, table, 7)
	}

	states := map[string]int{}
	for _, part := range slices.Concat(stats.Of(ann).Processor.Partitions, stats.Of(bob).Processor.Partitions) {
		states[strings.TrimPrefix(part.Topic, s.name+".")+" "+part.State]++
	}
	wantAll(t, fmt.Sprint(states), "chained.table running:4 chained.table standby:4", "small.table running:2 small.table standby:2")
}
