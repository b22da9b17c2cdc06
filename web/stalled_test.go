package web_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/web"
)

const password = "correct-horse-battery"

// startForwarder runs a processor that keeps each key's latest value and passes it on.
func startForwarder(t *testing.T, c *kafkatest.Cluster, in, out string) (*goka.Processor, *goka.Reader[string]) {
	latest, output := goka.NewTable("forwarder-table", codec.String()), goka.NewStream(out, codec.String())
	forward := func(ctx *goka.Context[string], value string) error {
		ctx.SetValue(value)
		ctx.Forward(output)
		return nil
	}
	g := goka.Define("forwarder", latest).Input(goka.On(goka.NewStream(in, codec.String()), forward)).Output(output)
	p := run(t, c.Brokers, g, goka.WithStateDir(t.TempDir()), goka.WithProperty("sasl.password", password))
	reader, err := goka.Local(p, latest)
	kafkatest.Must(t, err)
	return p, reader
}

func TestAStalledOutputIsPlainToSee(t *testing.T) {
	t.Parallel()
	c := kafkatest.NewFake(t)
	in, out := c.Create("orders", 2), c.Create("bills", 1)
	p, reader := startForwarder(t, c, in, out)
	inspector := web.NewInspector(p)
	web.EnableLookup(inspector, "latest", reader)
	c.Produce(kafkatest.Record(in, 0, hostile, "value "+hostile), kafkatest.Record(in, 1, "b", "first"))
	kafkatest.Eventually(t, "it is ready and has caught up", func() bool {
		return get(web.Readyz(p), "/").Code == http.StatusOK && c.Lag("forwarder", in) == 0
	})

	stall := c.Stall(out)
	defer stall.Remove()
	c.Produce(kafkatest.Record(in, 1, "b", "second"))
	c.Fired(stall, 1)
	kafkatest.Eventually(t, "partition 1 is stuck", func() bool { return partitions(t, inspector)[1].Pace == "stuck" })

	const reason = "waiting for outputs; unacknowledged writes to bills (1)"
	if got := partitions(t, inspector); got[0].Pace != "ok" || got[1].Reason != reason || got[1].Lag == nil || *got[1].Lag != 1 {
		t.Error(get(inspector, "/?format=json").Body)
	}
	health := get(web.Healthz(p), "/")
	if health.Code != http.StatusOK {
		t.Error("a restart would not help, but:", health.Body)
	}
	if strings.Contains(get(inspector, "/?format=json").Body.String()+get(inspector, "/").Body.String(), password) {
		t.Error("the password is served")
	}
	t.Run("on the page", func(t *testing.T) {
		page := browse(t, inspector, "/#"+question("latest", hostileShown))
		wantAll(t, page.text(), "forwarder: partition 1 is stuck", reason, "output · 1 unacknowledged", "value "+hostileShown)
		wantAll(t, string(page), `class="verdict bad"><strong role="status">Stuck`)
		if strings.Contains(string(page), password) {
			t.Error("the password is shown")
		}
	})

	stall.Remove()
	kafkatest.Eventually(t, "it has recovered", func() bool {
		return c.Lag("forwarder", in) == 0 && partitions(t, inspector)[1].Pace == "ok"
	})
}
